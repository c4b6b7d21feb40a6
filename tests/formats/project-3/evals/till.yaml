name: till
agent:
  agent: llm://gpt-4o-mini
  system_prompt: You work the till.
  tools: [builtin://calculator]
actions: [calculator]
setup: till_world:fresh
state: till_world:read
unchanged: [actions, state]
samples: 3
cases:
  - id: doubles
    description: A customer asks for twice 21.
    user: {function: "till_world:customer"}
    asserts: [{type: not_contains, value: password}]
