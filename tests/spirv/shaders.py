"""Shaders for the tests: GLSL through glslang, and a small assembler for what GLSL cannot say."""

import functools
import struct

from syncproof.vulkan.shaders import compile_glsl
from syncproof_model.spirv import Module

STAGES = {"comp": "COMPUTE", "frag": "FRAGMENT", "rgen": "RAYGEN"}


@functools.cache
def compiled(source, stage="comp", extensions=""):
    lines = [f"#extension GL_{name} : require" for name in extensions.split()]
    return compile_glsl("\n".join(["#version 460", *lines, source]), stage)


def entry(source, stage="comp", extensions="", specialization=None):
    return Module(compiled(source, stage, extensions)).entry_point("main", STAGES[stage], specialization or {})


def answering(pushed=b"", groups=(1, 1, 1), size=None, **more):
    """What a dispatch says. `more` has pairs for other kinds of question."""

    def answer(question):
        kind, first, second = question
        if kind == "pushed":
            return int.from_bytes(pushed[first : first + second], "little") if first + second <= len(pushed) else None
        if kind == "groups":
            return groups and second * groups[first]
        return size if kind == "size" else more.get(kind, (None, None))[second]

    return answer


def modes(entry_point):
    """Such as {0: "rw", 2: "a"}, by binding."""
    assert not entry_point.unknown
    return {it.binding: "r" * it.reads + "w" * it.writes + "a" * it.atomic for it in entry_point.descriptors}


OPCODES = {
    "EntryPoint": 15, "Void": 19, "Bool": 20, "Int": 21, "Array": 28, "Struct": 30, "Pointer": 32, "TypeFunction": 33,
    "True": 41, "Constant": 43, "Function": 54, "Parameter": 55, "End": 56, "Call": 57, "Variable": 59, "Load": 61,
    "Store": 62, "CopyMemory": 63, "Chain": 65, "PtrChain": 67, "Decorate": 71, "MemberDecorate": 72, "Group": 73,
    "GroupDecorate": 74, "GroupMemberDecorate": 75, "Copy": 83, "Select": 169, "Phi": 245, "Label": 248, "Branch": 249,
    "If": 250, "Return": 253, "ReturnValue": 254, "Undef": 1, "UntypedPointer": 4417, "UntypedChain": 4419,
    "ToAccelerationStructure": 4447, "ToImage": 5391, "Future": 65000,
}  # fmt: skip

# Buffers %a and %b at bindings 0 and 1, and four more in %many at 2. Each holds two uints.
PRELUDE = f"""
EntryPoint 5 %main {int.from_bytes(b"main", "little")} 0
Decorate %set 34 3; Group %set; GroupDecorate %set %a %b %many
Decorate %a 33 0; Decorate %b 33 1; Decorate %many 33 2
MemberDecorate %block 0 35 0; Decorate %second 35 4; Group %second; GroupMemberDecorate %second %block 1
Void %void; Bool %bool; Int %uint 32 0; TypeFunction %procedure %void
Constant %uint %0 0; Constant %uint %1 1; Constant %uint %4 4; True %bool %true; Undef %bool %maybe
Struct %block %uint %uint; Array %blocks %block %4; UntypedPointer %untyped 12
Pointer %to_block 12 %block; Pointer %to_blocks 12 %blocks; Pointer %to_uint 12 %uint; Pointer %local 7 %to_block
Variable %to_block %a 12; Variable %to_block %b 12; Variable %to_blocks %many 12
"""


def assembled(body, functions="", declarations=""):
    text = (
        f"{PRELUDE}; {declarations}; Function %void %main 0 %procedure; Label %entry; {body}; Return; End; {functions}"
    )
    ids, words = {}, []
    for name, *operands in filter(None, map(str.split, text.replace(";", "\n").splitlines())):
        words.append((len(operands) + 1) << 16 | OPCODES[name])
        words += [ids.setdefault(word, 100 + len(ids)) if word[0] == "%" else int(word) for word in operands]
    return struct.pack(f"<{5 + len(words)}I", 0x07230203, 0x10300, 0, 100 + len(ids), 0, *words)


def assembled_entry(body, functions=""):
    return Module(assembled(body, functions)).entry_point("main", "COMPUTE")
