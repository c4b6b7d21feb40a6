name: refunds
agent: http://127.0.0.1:${port}/chat
service:
  start: python examples/service/app.py ${port} shop-${slot}.db
  request: {message: "${turn.user}", session: "${reply.session}"}
  output: $.text
user: {function: "customer:next_message"}
setup: shop_database:fresh
state: shop_database:read
isolated: true
unchanged: [state]
cases:
  - id: refund
    inputs: {order: "1001", answer: "Yes, please."}
  - id: change-of-mind
    inputs: {order: "1001", answer: "No, I will keep it."}
  - id: too-late
    inputs: {order: "1002", answer: "Yes, please."}
    asserts: [{type: json_path, of: state, path: $.refunds, equals: {}}]
