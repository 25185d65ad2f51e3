"""How much the fuzzer and the model find: `python -m benchmarks.power`."""
