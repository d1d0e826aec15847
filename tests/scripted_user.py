"""A simulated user who wants an order cancelled."""

import re


def user(prompt):
    last = re.findall(r"<assistant>\n(.*?)\n</assistant>", prompt, re.DOTALL)[-1]
    order = re.search(r"order (A\d+)", prompt)[1]
    message = "" if last.startswith("Done") else order if last.startswith("Which") else "Yes."
    return {"progress": "", "message": message, "done": not message, "gave_up": False}
