"""An order agent with two tools. It returns its steps as chat messages, so that its tool calls can be graded."""

import json
import re

ORDERS = {"1041": "shipped", "1042": "being packed", "1043": "delivered", "1044": "being packed"}


def find_order(order_id):
    return {"status": ORDERS[order_id]} if order_id in ORDERS else {"error": "No such order."}


def cancel_order(order_id):
    return {"cancelled": ORDERS.get(order_id) == "being packed"}


TOOLS = {"find_order": find_order, "cancel_order": cancel_order}


def agent(messages):
    request = " ".join(message["content"] for message in messages if message["role"] == "user")
    steps, results = [], {}
    while not isinstance(move := model(request, results), str):
        name, arguments = move
        results[name] = TOOLS[name](**arguments)
        call = {"id": f"call_{len(messages)}_{name}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        steps.append({"role": "assistant", "tool_calls": [call]})
        steps.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(results[name])})
    return {"response": move, "messages": steps}


def model(request, results):
    """A scripted stand-in, so that the example needs no key. It gives a tool and its arguments, or the reply."""
    if not (numbers := re.findall(r"\d{4}", request)):
        return "What is your order number?"
    number, cancels = numbers[-1], "cancel" in request.lower()
    if "find_order" not in results:
        return "find_order", {"order_id": number}
    if not (status := results["find_order"].get("status")):
        return f"I cannot find order {number}."
    if not cancels:
        return f"Order {number} is {status}."
    if status != "being packed":
        return f"Order {number} is already {status}, so I cannot cancel it."
    return f"I have cancelled order {number}." if "cancel_order" in results else ("cancel_order", {"order_id": number})
