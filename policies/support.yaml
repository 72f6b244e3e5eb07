# Support chat: the customer's words, and the ids and values from look-ups, matter. There are no files and no plan.
prevention:
  ignore_files: []

offload:
  threshold_tokens: 600
  delay_turns: 3
  stub_includes: [size, one_line_summary]

compaction:
  trigger:
    semantic: [subtask_complete]
    suppress: [immediately_after_error]
  max_per_session: 20
  post_compaction: null
  keep_share: 0.3

working_set:
  excerpts_share: 0

recall:
  unasked_tokens: 900

# A customer must not be shown the service's own notes and documents, or what was remembered of another customer.
memory:
  scope: namespace
  tier3: none
