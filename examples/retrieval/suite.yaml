name: retrieval
agent: python://agent:answer
cases:
  - from: questions.jsonl
    inputs: {question: "${row.question}"}
    asserts:
      - {type: contains, path: $.answer, value: "${row.fact}"}
      - {type: python, function: "checks:precision", min: 0.8}
      - type: llm_judge
        model: gpt-6-luna
        prompt: The output answers the question, and says nothing that the context does not.
        path: $.answer
        context: {path: $.context}
        with_inputs: true
