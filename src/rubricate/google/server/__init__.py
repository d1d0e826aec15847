"""Google's evaluation API over HTTP: a door on the same metrics, judges and cache as `rubricate run`."""
