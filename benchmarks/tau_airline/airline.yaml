name: airline
agent: python://glue:reply
setup: glue:start
state: glue:changed_records
actions: [book_*, cancel_*, send_*, update_*]
unchanged: [actions, state]
cases:
  - from: tasks.jsonl
    user: {model: gpt-6-luna, goal: "${row.instruction}", max_turns: 40}
