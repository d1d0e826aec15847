"""The app under test: a function, an address, a model or an ADK agent, and the simulated user who talks to it."""
