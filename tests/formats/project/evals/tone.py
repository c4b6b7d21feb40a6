from driftgate import evaluate


@evaluate("tone")
def tone(ev):
    with ev.case("greeting"):
        reply = ev.turn(model="gpt-4o-mini", system="Be polite.", user="Hello", stream=True)
        ev.metric("mentions_a_day", "Monday" in reply.text)
        ev.metric("length", len(reply.text), better="lower")
