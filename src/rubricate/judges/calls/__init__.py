"""What every call to a judge passes through: the cache, retries, the circuit breaker and pacing."""
