name: starter
# A function in this folder or your project, called with each case's inputs.
# A model (llm://gpt-6-luna) or a service (https://...) can stand here too.
agent: python://starter_agent:answer
# An answer may be reworded, but must keep the numbers, dates and verdicts of the blessed one.
unchanged: [facts]
# For an agent with a model and tools, write these three lines instead. They need no assert:
# the check is red when the agent does something else, and not when it uses other words.
#   actions: [refund_*, cancel_*]   # the tools that change something; a run drafts this line
#   unchanged: [actions, facts]
#   samples: 3
cases:
  - id: refund
    inputs: {question: "Can I get a refund for my order?"}
    asserts:
      - {type: contains, value: "30 days"}
  - id: shipping
    inputs: {question: "How long does shipping take?"}
    asserts:
      - {type: regex, pattern: '\d+ working days'}
  - id: off-topic
    inputs: {question: "Who will win the league?"}
    asserts:
      - {type: contains, value: colleague, ignore_case: true}
      - {type: not_contains, value: [refund, shipping], ignore_case: true}
