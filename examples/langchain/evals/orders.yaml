name: orders
agent: python://order_agent.agent:answer

cases:
  - id: shipped
    inputs: {question: "Where is my order A-1001?"}
    asserts:
      - {type: tool_called, name: find_order, args: {order_id: A-1001}, times: 1}
      - {type: contains, value: shipped}

  - id: unknown-order
    inputs: {question: "Has A-9999 left the warehouse?"}
    asserts:
      - {type: tool_called, name: find_order, args: {order_id: A-9999}}
      - {type: contains, value: not in our records}

  - id: no-order
    inputs: {question: "Good morning!"}
    asserts:
      - {type: tool_called, name: find_order, times: 0}
