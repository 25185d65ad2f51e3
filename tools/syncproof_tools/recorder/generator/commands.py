"""C that passes a command on, and writes it down."""

from vulkan_object import Command, Param

from . import policy
from .values import Owner, Writers, literal

_DEFERRED = "work was deferred with VK_KHR_deferred_host_operations, and what it made is not in the recording"


def wrapper(command: Command, slot: int, writers: Writers) -> str:
    name, params, returns = command.name, command.params, command.returnType != "void"
    signature = f"static {command.returnType} record_{name}({', '.join(map(writers.types.declare, params))})"
    if name in ("vkCreateInstance", "vkCreateDevice"):
        start, callee, device = "", f"first_{name}", "0"
    else:
        start = f"Chain *chain = chain_of({params[0].name});"
        callee, device = f"((PFN_{name})chain->next[{slot}])", "chain->number"
    call = f"{callee}({', '.join(param.name for param in params)});"
    if returns:
        call = f"{command.returnType} result = {call}"
    begin = f"begin_call({device}, {literal(name)});"
    if name in ("vkDestroyInstance", "vkDestroyDevice"):
        start = f"if (!{params[0].name}) return; {start} PFN_{name} next = {callee};"
        call = f"chain->key = NULL; next({params[0].name}, pAllocator);"

    if not (returns or any(map(_is_output, params))):
        steps = [begin, "put_nil();", *_arguments(command, writers, "0"), "end_call();", call]
    elif returns and policy.WRITTEN_BEFORE.match(name):
        steps = [begin, "put_pending_result();", *_arguments(command, writers, "0"), "uint64_t place = end_call();"]
        steps += [call, "settle_result(place, result);"]
    else:
        steps = [call, *_after(command, writers, begin)]
    return "\n".join([f"{signature} {{", start, *steps, "return result;" * returns, "}"])


def _after(command: Command, writers: Writers, begin: str) -> list[str]:
    can_fail = command.returnType == "VkResult"
    steps = []
    if policy.FRUITLESS.match(command.name):
        steps.append("if (result == VK_NOT_READY || result == VK_TIMEOUT) return result;")
    steps += [begin, "put_nil();" if command.returnType == "void" else writers.single(command.returnType, "result")]
    steps += _arguments(command, writers, "result >= 0" if can_fail else "")
    if after := policy.AFTER_SUCCESS.get(command.alias or command.name):
        steps.append(f"if (result == VK_SUCCESS) {after}")
    if "VK_OPERATION_DEFERRED_KHR" in (command.successCodes or ()):
        steps.append(f'if (result == VK_OPERATION_DEFERRED_KHR) gap("{_DEFERRED}");')
    return [*steps, "end_poll();" if policy.POLLS.match(command.name) else "end_call();"]


def _arguments(command: Command, writers: Writers, filled: str) -> list[str]:
    """`filled` is the condition on which the outputs can be read."""
    params = [param for param in command.params if param.name != "pAllocator"]
    if policy.BY_NAME_ONLY.match(command.name):
        params = params[:1]
    owner = Owner(command.alias or command.name, "", command.params)
    roles = {}
    if command.name.startswith(("vkDestroy", "vkFree")):
        roles[params[-1].name] = "DESTROYED"
    elif command.name.startswith(("vkCreate", "vkAllocate", "vkRegister")):
        roles[params[-1].name] = "CREATED"
    entries = (
        writers.entry(owner, param, roles.get(param.name, "USED"), filled if _is_output(param) else "")
        for param in params
    )
    return [f"put_map({len(params)});", *entries]


def _is_output(param: Param) -> bool:
    return bool(param.pointer and not param.const)


def command_table(commands: list[Command]) -> str:
    rows = []
    for command in commands:
        function = f"(Function)record_{command.name}" if policy.is_recorded(command) else "NULL"
        rows.append(f'{{"{command.name}", {function}, {command.device:d}}},')
    return "\n".join(["const Command commands[COMMANDS] = {", *rows, "};"])
