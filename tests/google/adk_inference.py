"""Runs a real ADK agent through the client, and prints the rows. Only the frameworks' own Python runs it."""

import json
import sys

from frameworks import adk_agent
from scripted_user import user

from rubricate import Client, types

evals = Client(judge=user).evals
session = types.evals.SessionInput(user_id="u", state={"customer": "Ann"})
scenarios = [row | {"session_inputs": session} for row in json.load(sys.stdin)]
datasets = {
    "single": evals.run_inference(src=[{"prompt": "Cancel.", "session_inputs": session}], agent=adk_agent),
    "played": evals.run_inference(src=scenarios, agent=adk_agent, config={"dest": "."}),
    "cut": evals.run_inference(src=scenarios, agent=adk_agent, config={"user_simulator_config": {"max_turn": 2}}),
}
info = types.evals.AgentInfo.load_from_agent(adk_agent)
rows = {name: [one.candidate_name, one.to_json_dict()["eval_dataset_df"]] for name, one in datasets.items()}
print(json.dumps(rows | {"info": info.to_json_dict()}))
