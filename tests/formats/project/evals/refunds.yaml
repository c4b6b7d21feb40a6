name: refunds
agent:
  agent: llm://gpt-4o-mini
  system_prompt: Be kind.
  tools: ["builtin://calculator"]
  config: {price: {input: 1, output: 2}}
thresholds: {min_similarity: 0.9}
ignore: {patterns: ['req_\w+']}
known_failing: [hard]
cases:
  - id: größe
    inputs: {question: What do I get back for two shirts?}
    asserts:
      - {type: contains, value: 42 €}
      - {type: tool_called, name: calculator}
  - id: hard
    inputs: {question: And in dollars?}
    asserts: [{type: contains, value: $}]
