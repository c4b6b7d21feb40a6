name: shop
workflow: workflow.yaml
thresholds: {min_similarity: 0.9}
cases:
  - id: returns
    inputs: {question: "Within how many days can items be returned?"}
    asserts: [{type: contains, value: "30 days"}]
  - id: opening
    inputs: {question: "When does the shop open?"}
    asserts: [{type: contains, value: "9"}]
  - id: city
    inputs: {question: "Which city is the shop in?"}
    asserts: [{type: contains, value: "Lisbon"}]
