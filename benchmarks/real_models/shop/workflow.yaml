name: shop
nodes:
  answer:
    agent: llm://openai/HuggingFaceTB/SmolLM2-135M-Instruct
    system_prompt: file://prompt.txt
    inputs: {question: "${user.question}"}
    config: {temperature: 0, max_tokens: 32}
    outputs: [result]
