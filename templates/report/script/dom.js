// Making elements. A log's text reaches the page only through `fill`, as text nodes and attribute values.
"use strict";

const byId = (id) => document.getElementById(id);

// Children may be nested in arrays, and false ones are left out.
function fill(element, attributes, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function refill(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

const make = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const draw = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (value) => Math.round(value).toLocaleString("en-US");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const separated = (items, separator) => items.map((item, at) => [at > 0 && separator, item]);
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
