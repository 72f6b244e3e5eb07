#!/usr/bin/env bash
# Checks the native code in ways that an ordinary test run cannot. It needs Debian on x86-64 with AVX2, and a `python`
# with contextkit and its test extra installed. The installed extensions are left alone.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(libsimde-dev gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
headers=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')

# Builds one extension as the wheel does, on the stable ABI, but with sanitisers and any further flags.
compile() {
  python -m cython "cython_ext/$1.pyx" --module-name "contextkit.$1" -o "$build/$1.c"
  gcc -shared -fPIC -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -DPy_LIMITED_API=0x030b0000 \
    "${@:2}" -Icython_ext -I"$headers" "$build/$1.c" -o "$build/$1.so"
}

# Runs pytest on the modules just compiled, in place of the installed ones.
run_tests() {
  LD_PRELOAD=$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
    python - "$build" "$@" <<'PYTHON'
import importlib.util, sys
from pathlib import Path

import pytest

build, *options = sys.argv[1:]
built = {}
for path in Path(build).glob("*.so"):
    spec = importlib.util.spec_from_file_location(f"contextkit.{path.stem}", path)
    built[path.stem] = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(built[path.stem])
import contextkit.retrieval.kernels, contextkit.vsa.kernels
from contextkit.conversation import caller
from contextkit.history import substrings
from contextkit.planning.sections.working_set import scan
from contextkit.wire import canonical

assert contextkit.vsa.kernels.active is built["_vsa"] and "avx512" in built["_vsa"].backends()
assert contextkit.retrieval.kernels.active is built["_terms"]
assert scan.names_in is built["_names"].names_in and caller._Watch is built["_watch"].Watch
assert substrings.contained is built["_substrings"].contained
assert canonical.canonical_json.func is built["_canonical"].canonical_json
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "--capture=sys", *options]))
PYTHON
}

echo "Every extension under AddressSanitizer and UndefinedBehaviorSanitizer, with AVX-512 emulated by SIMDe"
cat >"$build/emulation.h" <<'C'
#define VSA_EMULATED
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#undef _mm512_madd_epi16 /* SIMDe 0.7.4 gives this alias the wrong number of arguments. */
#define _mm512_madd_epi16 simde_mm512_madd_epi16
C
compile _vsa -mavx2 -Wno-psabi -include "$build/emulation.h"
for source in cython_ext/*.pyx; do
  module=$(basename "$source" .pyx)
  [[ $module == _vsa ]] || compile "$module"
done
# A test that starts another process would load the installed extensions there.
run_tests -k "not numpy and not point_back" tests/vsa/test_kernels.py tests/retrieval/test_term_kernels.py \
  tests/context/test_shortcuts.py tests/working_set/test_edits_in_place.py \
  tests/working_set/test_working_set.py::test_the_native_name_scanner_agrees_with_the_reference

echo "The portable kernels as strict C99 on 64-bit Arm, under QEMU"
aarch64-linux-gnu-gcc -O3 -static -std=c99 -pedantic -Wall -Wextra -Wvla -Werror -Icython_ext \
  tests/vsa/portable.c -o "$build/portable"
qemu-aarch64 "$build/portable"
