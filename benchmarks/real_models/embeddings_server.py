"""Serves all-MiniLM-L6-v2 on loopback as OpenAI's /v1/embeddings."""

import argparse

import torch
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # where sentence-transformers cuts this model's input

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModel.from_pretrained(MODEL)
app = FastAPI()


class Request(BaseModel):
    input: list[str]


@app.post("/v1/embeddings")
async def embeddings(request: Request) -> dict[str, object]:
    batch = tokenizer(
        request.input, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
    )
    with torch.no_grad():
        states = model(**batch).last_hidden_state
    mask = batch["attention_mask"].unsqueeze(-1)
    means = (states * mask).sum(1) / mask.sum(1)
    tokens = int(mask.sum())
    return {
        "object": "list",
        "model": MODEL,
        "data": [
            {"object": "embedding", "index": index, "embedding": vector}
            for index, vector in enumerate(means.tolist())
        ],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8092)
    uvicorn.run(app, host="127.0.0.1", port=parser.parse_args().port)
