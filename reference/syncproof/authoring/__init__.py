"""The library for writing frames: resources, tasks with callbacks, shaders, and their way to the runtime.

Declaring (`access`, `views`, `tasks`, `heads`, `graph`) makes plain data, which `lowering` turns into the contract's
graph document. `execution` gives that to the scheduler, and each callback a `TaskInterface`. The package `syncproof`
exports all that a user needs.
"""
