"""An ordinary LangChain agent. Nothing in it knows about driftgate."""

from langchain.agents import create_agent
from langchain.tools import tool
from langchain_openai import ChatOpenAI

ORDERS = {
    "A-1001": "shipped on 3 March",
    "A-1002": "waiting for payment",
}


@tool
def find_order(order_id: str) -> str:
    """Give the status of the order with this id."""
    return ORDERS.get(order_id, "not in our records")


agent = create_agent(
    ChatOpenAI(model="gpt-5.4-mini"),
    tools=[find_order],
    system_prompt="You answer a shop's customers. Look an order up before you say where it is.",
)


def answer(question: str) -> str:
    state = agent.invoke({"messages": [{"role": "user", "content": question}]})
    return state["messages"][-1].text
