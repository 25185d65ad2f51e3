"""The library for writing frames. The package `syncproof` exports all that a user needs. From the bottom up:

data/        types and values, between NumPy and shaders
device/      the open device and its real objects
uses/        views, accesses, and what they are in a frame
shaders/     heads, shaders and pipelines
commands/    what a callback can record
declaring/   resources and tasks as plain data
lowering/    from those to a graph document
running/     memory, plan and frames, through the runtime
graph, gpu   the two classes that a user starts from
"""
