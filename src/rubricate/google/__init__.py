"""The shapes and calls of Google's evaluation SDK and service, as an adapter on the run."""
