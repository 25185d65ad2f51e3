"""The library for writing frames: resources, tasks with callbacks, shaders, and their way to the runtime.

Declaring (`access`, `views`, `heads`, `catalogue`, `tasks`, `graph`) makes plain data, which `lowering` turns into a
graph document. `execution` gives that to the scheduler, and each callback a `TaskInterface`. The package `syncproof`
exports all that a user needs.
"""
