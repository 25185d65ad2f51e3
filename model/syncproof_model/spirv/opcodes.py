"""Numbers from Khronos' SPIR-V grammar. An operand's position counts from the instruction's first word, which is 0."""

from .results import Mode

NAME, MEMBER_NAME, EXT_INST_IMPORT, EXT_INST, ENTRY_POINT, EXECUTION_MODE = 5, 6, 11, 12, 15, 16
CAPABILITY, EXECUTION_MODE_ID = 17, 331
BOOL, INT, FLOAT, VECTOR, MATRIX, IMAGE, SAMPLER, SAMPLED_IMAGE, ARRAY, RUNTIME_ARRAY, STRUCT = range(20, 31)
POINTER, UNTYPED_POINTER, ACCELERATION_STRUCTURE, TENSOR = 32, 4417, 5341, 4163
TYPES = {*range(19, 39), TENSOR, UNTYPED_POINTER, 4456, 4472, 5115, 5281, 5288, 5313, ACCELERATION_STRUCTURE, 5358}
TRUE, FALSE, CONSTANT, COMPOSITE, NULL = 41, 42, 43, 44, 46
SPEC_TRUE, SPEC_FALSE, SPEC_CONSTANT, SPEC_COMPOSITE, SPEC_OP = range(48, 53)
CONSTANTS = {TRUE, FALSE, CONSTANT, COMPOSITE, NULL, *range(SPEC_TRUE, SPEC_OP + 1)}
FUNCTION, PARAMETER, FUNCTION_END, CALL = range(54, 58)
VARIABLE, UNTYPED_VARIABLE, LOAD, STORE = 59, 4418, 61, 62
DECORATE, MEMBER_DECORATE, GROUP_DECORATE, GROUP_MEMBER_DECORATE = 71, 72, 74, 75
CONSTRUCT, EXTRACT, INSERT, COPY_OBJECT = range(80, 84)
ARRAY_LENGTH, EXTRACT_ANY, SHUFFLE, ANY, ALL, RETURN, COPY_LOGICAL = 68, 77, 79, 154, 155, 253, 400
WITH_SAMPLER, IMAGE_FETCH, IMAGE_READ, IMAGE_WRITE, WITHOUT_SAMPLER, SPARSE_READ = 86, 95, 98, 99, 100, 320
TO_UNSIGNED, TO_SIGNED = 109, 110
COOPERATIVE_MATRIX, MATRIX_LOAD, MATRIX_STORE = 4456, 4457, 4458
LOGICAL_OR, LOGICAL_AND, SELECT, PHI = 166, 167, 169, 245
SELECTION_MERGE, LABEL, BRANCH, BRANCH_CONDITIONAL, SWITCH, RETURN_VALUE = 247, 248, 249, 250, 251, 254
TERMINATORS = {*range(BRANCH, 256), 4416, 4448, 4449, 5121, 5294}

# Decorations, storage classes, execution modes and built-ins.
RELAXED_PRECISION, SPEC_ID, ROW_MAJOR, ARRAY_STRIDE, MATRIX_STRIDE, BUILT_IN = 0, 1, 4, 6, 7, 11
LOCATION, BINDING, DESCRIPTOR_SET, OFFSET, INPUT_ATTACHMENT_INDEX = 30, 33, 34, 35, 43
UNIFORM_CONSTANT, INPUT, UNIFORM, OUTPUT, WORKGROUP = range(5)
PRIVATE, FUNCTION_STORAGE, PUSH_CONSTANT, STORAGE_BUFFER, PHYSICAL_STORAGE_BUFFER = 6, 7, 9, 12, 5349
EARLY_FRAGMENT_TESTS, LOCAL_SIZE, LOCAL_SIZE_ID, RESOURCE_HEAP = 9, 17, 38, 5123
WORKGROUP_SIZE, FRAG_COORD = 25, 15
DIMENSIONS = {0: "1D", 1: "2D", 2: "3D", 3: "CUBE", 5: "BUFFER", 6: "SUBPASS"}

STAGES = {
    **dict(enumerate(["VERTEX", "TESSELLATION_CONTROL", "TESSELLATION_EVALUATION", "GEOMETRY", "FRAGMENT", "COMPUTE"])),
    **dict(enumerate(["RAYGEN", "INTERSECTION", "ANY_HIT", "CLOSEST_HIT", "MISS", "CALLABLE"], 5313)),
    5267: "TASK",
    5268: "MESH",
    5364: "TASK",
    5365: "MESH",
}

COPY_MEMORY, COPY_MEMORY_SIZED, EXT_INST_WITH_FORWARD_REFERENCES = 63, 64, 4433
CHAINS = {65, 66}
POINTER_CHAINS = {67, 70}
UNTYPED_CHAINS = {4419, 4420}
UNTYPED_POINTER_CHAINS = {4423, 4424}
RAW_CHAIN, BITCAST = 5398, 124
TEXEL_POINTERS = {60: 3, 5126: 4}
COPIES = {COPY_OBJECT, WITH_SAMPLER, WITHOUT_SAMPLER, COPY_LOGICAL, 5159, 5631}
"""The result is the first operand, or holds it: also sampled images, logical copies, freezes and expectations."""
IMAGE_FROM_NUMBER = {5391, 5395}
FROM_ADDRESS = {4447, 5119, *IMAGE_FROM_NUMBER}
"""Makes an acceleration structure, a buffer or an image from a number or from a heap's entry."""
EITHER_OPERAND = {79, 128, 197, 199}
ARITHMETIC = {77, 113, 114, 117, 120, 130, 194, 195, 196, *EITHER_OPERAND}
"""What may turn one address or index into another: conversions, shuffles, sums, masks and shifts."""

_ATOMICS = (*range(229, 243), 318, 5614, 5615, 6035)
_IMAGE_READS = (*range(87, 99), *range(305, 316), 320, 4164, 4481, 5011, 5012)
_TWO_IMAGE_READS = (4480, 4482, 4483, *range(4500, 4504))
_HIT_OBJECT_TRACES = (5249, 5250, 5256, 5260, 5261, 5262, 5311, 5312, 5316, 5317)
ACCESSES: dict[int, tuple[tuple[int, Mode], ...]] = {
    **dict.fromkeys((227, *_IMAGE_READS, 5300, 5301), ((3, "read"),)),
    **dict.fromkeys(_TWO_IMAGE_READS, ((3, "read"), (5, "read"))),
    **dict.fromkeys((4445, 5337, 5338, 5339), ((1, "read"),)),  # traces
    **dict.fromkeys((4473, *_HIT_OBJECT_TRACES), ((2, "read"),)),
    **dict.fromkeys((99, 4165), ((1, "write"),)),
    **dict.fromkeys(_ATOMICS, ((3, "atomic"),)),
    **dict.fromkeys((228, 319), ((1, "atomic"),)),
    **dict.fromkeys((*range(101, 108), 4166, 5283), ((3, "query"),)),
}
"""The operands through which an instruction other than a load, store or copy reaches memory."""
OPEN_ENDED_ACCESSES: dict[int, tuple[tuple[int, Mode], ...]] = {
    **dict.fromkeys((4457, 5302, 5359, 5367), ((3, "read"),)),
    **dict.fromkeys((4458, 5303, 5360, 5368), ((1, "write"),)),
    **dict.fromkeys((5290, 5291), ((1, "atomic"),)),
    5289: ((5, "read"),),
    5292: ((5, "read"), (8, "read")),
}
"""Cooperative matrices and vectors, which start at their pointer and go on past what it points to."""
TENSOR_ACCESSES = {5367, 5368}
MODF, FREXP = 35, 51
ONLY_FOR_DEBUGGERS = ("NonSemantic.", "OpenCL.DebugInfo", "DebugInfo")

INERT = {
    *(0, 1, 8, 68, 78, 84, 246, SELECTION_MERGE, 256, 257, 316, 317, 321, 401, 402, 403, 4425, 4426),
    *range(109, 226),
    *range(333, 367),
} - {BITCAST, SELECT}
"""Cannot reach memory, and gives no pointer or handle. An instruction that is in no table here is looked at closely."""

POINTER_OPERANDS = {
    **dict.fromkeys((STORE, COPY_MEMORY, COPY_MEMORY_SIZED, RETURN_VALUE), slice(2)),
    **dict.fromkeys((LOAD, 60, 68, COPY_OBJECT, BITCAST, RAW_CHAIN, *CHAINS, *POINTER_CHAINS), slice(2, 3)),
    **dict.fromkeys((4425, 5126, *UNTYPED_CHAINS, *UNTYPED_POINTER_CHAINS), slice(3, 4)),
    **dict.fromkeys((CALL, SELECT, PHI), slice(2, None)),
}
"""Among the operands that follow the first word, those that may be a descriptor's or a push constant's variable."""
