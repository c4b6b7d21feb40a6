TILL = {}


def fresh():
    TILL["float"] = 100
    yield
    TILL.clear()


def read():
    return TILL


def customer(messages):
    return None if messages else "What is twice 21?"
