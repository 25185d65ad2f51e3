"""C that writes a value in the shape that GFXReconstruct gives it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vulkan_object import Struct

from . import policy
from .declarations import REAL, SIGNED, Field, Types

_SHARED_WITH_THE_LAYER = ("VkResult", "VkDescriptorImageInfo", "VkDescriptorBufferInfo")
_LONGEST_CHAIN = 400


def literal(text: str) -> str:
    """`text` as MessagePack, in a C string."""
    prefix = [0xA0 + len(text)] if len(text) < 32 else [0xD9, len(text)]
    return '"' + "".join(f"\\{byte:o}" for byte in prefix) + f'" "{text}"'


@dataclass(frozen=True)
class Owner:
    """A structure or a command."""

    name: str
    prefix: str
    """What precedes the name of a member in C."""
    fields: Sequence[Field]

    def qualified(self, expression: str) -> str:
        names = "|".join(field.name for field in self.fields)
        return re.sub(rf"(?<!>)\b({names})\b", self.prefix + r"\1", expression)


class Writers:
    """Gives statements that write values, and then the functions that those statements call."""

    def __init__(self, types: Types) -> None:
        self.types, self._vk = types, types.vk
        self._needed = list(_SHARED_WITH_THE_LAYER)

    def entry(self, owner: Owner, field: Field, role: str = "USED", only_if: str = "") -> str:
        """The key and the value."""
        value = self._field(owner, field, role)
        return f"put_key({literal(field.name)}); " + (_or_nil(only_if, value) if only_if else value)

    def single(self, type_: str, value: str, role: str = "USED") -> str:
        vk = self._vk
        if type_ in vk.handles:
            return f"put_handle({vk.handles[type_].type}, (uint64_t){value}, {role});"
        if type_ in vk.structs:
            return f"put_{self._need(type_)}(&{value});"
        if type_ in vk.enums or type_ in vk.bitmasks:
            return f"put_enum(name_of_{self._need(type_)}({value}), {value});"
        kind = {"VkBool32": "bool", "VkDeviceAddress": "address"}.get(type_, "unsigned")
        return f"put_{'real' if type_ in REAL else 'signed' if type_ in SIGNED else kind}({value});"

    def _field(self, owner: Owner, field: Field, role: str) -> str:
        key, value, type_ = f"{owner.name}.{field.name}", owner.prefix + field.name, self.types.name_of(field)
        if policy.LEFT_OUT & {key, field.name, type_}:
            return "put_nil();"
        if key in policy.SPECIAL:
            return policy.SPECIAL[key].format(owner.prefix)
        if field.name == "pNext":
            return f"put_chain({value});"
        if not self.types.is_known(field) or len(field.fixedSizeArray) > 1:
            return "put_nil();"
        if field.objectType:
            return f"put_handle({owner.prefix}{field.objectType}, {value}, USED);"
        if field.fixedSizeArray:
            return (
                "put_nil();" if type_ == "char" else _array(field.fixedSizeArray[0], self.single(type_, f"{value}[i0]"))
            )
        if field.pointer:
            return self._pointer(owner, field, role)
        if selector := getattr(field, "selector", None):
            return self._selected(self._vk.structs[type_], value, owner.prefix + selector)
        return self.single(type_, value, role)

    def _pointer(self, owner: Owner, field: Field, role: str) -> str:
        key, value, type_ = f"{owner.name}.{field.name}", owner.prefix + field.name, self.types.name_of(field)
        twice = field.cDeclaration.count("*") > 1
        if type_ == "char" and not twice:
            return f"put_text({value});" if field.nullTerminated else "put_nil();"
        if not field.length:
            count, body = "1", "put_nil();" if twice else self.single(type_, f"{value}[0]", role)
        else:
            count = owner.qualified(field.length.split(",")[0])
            if any(other.name == field.length and other.pointer for other in owner.fields):
                count = f"*{count}"
            body = _array(count, self._item(key, field, value, role))
        if key in policy.ONLY_IF:
            return _or_nil(f"{policy.ONLY_IF[key].format(owner.prefix)} && {value}", body)
        test = f"present({value}, (size_t)({count}) * sizeof *{value})"
        if not field.noAutoValidity:
            return _or_nil(test, body)
        if not field.length and not twice and type_ in self._vk.structs and (kind := self._vk.structs[type_].sType):
            test += f" && ({value}->sType == {kind} || !{value}->sType)"  # drivers forgive one that was forgotten
        return f"doubted++; {_or_nil(test, body)} doubted--;"

    def _item(self, key: str, field: Field, array: str, role: str) -> str:
        type_ = self.types.name_of(field)
        if type_ == "char":
            return f"put_text({array}[i0]);"
        if key in policy.STRIDED:
            return self.single(type_, f"*(const {type_} *)((const char *){array} + (size_t)i0 * stride)")
        if field.cDeclaration.count("*") == 1:
            return self.single(type_, f"{array}[i0]", role)
        if field.name not in policy.INNER_LENGTHS:
            return "put_nil();"
        inner = _array(policy.INNER_LENGTHS[field.name], self.single(type_, f"{array}[i0][i1]"), "i1")
        return _or_nil(f"{array}[i0]", inner)

    def _selected(self, union: Struct, value: str, selector: str) -> str:
        owner = Owner(union.name, f"{value}.", union.members)
        branches = [
            f"if ({' || '.join(f'{selector} == {case}' for case in member.selection)}) "
            f"{{ put_map(1); {self.entry(owner, member)} }} else "
            for member in self.types.members(union)
            if member.selection
        ]
        return "".join(branches) + "put_nil();"

    def _need(self, type_: str) -> str:
        if type_ not in self._needed:
            self._needed.append(type_)
        return type_

    def definitions(self) -> Iterator[str]:
        """Of all that the statements given so far need."""
        functions, extensions = {}, {}
        for type_ in self._needed:  # which grows meanwhile
            if struct := self._vk.structs.get(type_):
                functions[f"void put_{type_}(const {type_} *s)"] = self._struct(struct)
                for name in struct.extendedBy if f"{type_}.pNext" not in policy.LEFT_OUT else ():
                    if name in self._vk.structs:
                        extensions[self._vk.structs[name].sType] = self._need(name)
            else:
                functions[f"const char *name_of_{type_}(int64_t value)"] = self._names(type_)
        functions["void put_chain(const void *next)"] = _chain(extensions)
        functions["bool is_of_device(uint32_t type)"] = self._ownership()
        yield from (f"{signature};" for signature in functions)
        yield from (f"{signature} {{\n{body}\n}}" for signature, body in functions.items())

    def _struct(self, struct: Struct) -> str:
        members = self.types.members(struct)
        if struct.union:  # nothing says which member is meant; an address is safe to read, and the only one needed
            members = [member for member in members if member.type == "VkDeviceAddress"][:1]
        owner = Owner(struct.name, "s->", members)
        return "\n".join([f"put_map({len(members)});", *(self.entry(owner, member) for member in members)])

    def _names(self, type_: str) -> str:
        values = self._vk.enums[type_].fields if type_ in self._vk.enums else self._vk.bitmasks[type_].flags
        names = {value.value: value.name for value in reversed(values)}
        cases = "".join(f"case (int64_t){value}ull: return {literal(name)};\n" for value, name in names.items())
        return f"switch (value) {{\n{cases}}}\nreturn NULL;"

    def _ownership(self) -> str:
        others = (handle.type for handle in self._vk.handles.values() if handle.dispatchable or not handle.device)
        return f"switch (type) {{ {''.join(f'case {type_}: ' for type_ in others)}return false; }}\nreturn true;"


def _chain(extensions: dict[str | None, str]) -> str:
    """A structure that is not known keeps its place, by its type alone; the loader's own links do not."""
    cases = "\n".join(
        f"case {kind}: {_or_nil(f'present(s, sizeof({name}))', f'put_{name}(next);')} break;"
        for kind, name in extensions.items()
    )
    return f"""static unsigned depth;
const VkBaseInStructure *s = next;
if (!present(s, sizeof *s) || depth > {_LONGEST_CHAIN}) return put_nil();
depth++;
switch (s->sType) {{
{cases}
case VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO: put_chain(s->pNext); break;
default:
put_map(2); put_key({literal("sType")}); put_enum(name_of_VkStructureType(s->sType), s->sType);
put_key({literal("pNext")}); put_chain(s->pNext);
}}
depth--;"""


def _array(count: str, item: str, index: str = "i0") -> str:
    return f"put_array({count}); for (uint32_t {index} = 0; {index} < (uint32_t)({count}); {index}++) {{ {item} }}"


def _or_nil(test: str, statements: str) -> str:
    return f"if ({test}) {{ {statements} }} else put_nil();"
