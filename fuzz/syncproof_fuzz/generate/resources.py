"""Resources, with the states in which they start and end."""

from msgspec.structs import replace

from syncproof_model.documents import Final, Initial, Resource, Topology
from syncproof_model.documents.graph import Lifetime
from syncproof_model.documents.ranges import aspects_of
from syncproof_model.documents.resources import has_owner
from syncproof_model.tables.layouts import GENERAL

from ..choices import Choices
from .roles import layouts_for
from .style import Style
from .topologies import families_of

_COLOR_FORMATS = ("R8G8B8A8_UNORM",) * 3
_DEPTH_FORMATS = ("D32_SFLOAT", "D32_SFLOAT_S8_UINT", "D32_SFLOAT_S8_UINT")
_RARE_FORMATS = ("R16G16B16A16_SFLOAT", "S8_UINT")
_SIZES = (1024, 256, 1024, 64, 1000, 65536)
_HUGE_SIZES = (1 << 33, 1 << 46)


def resources(choices: Choices, style: Style, topology: Topology) -> tuple[Resource, ...]:
    least = 2 if style.phased else 1
    shapes = [_shape(choices, style, number) for number in choices.repeat(least, style.most_resources, 80)]
    return tuple(_with_states(choices, style, shape, families_of(topology)) for shape in shapes)


def _shape(choices: Choices, style: Style, number: int) -> Resource:
    kind, features = choices.pick(style.kinds), style.features
    rare = features.rare_uses and not features.runnable
    name = f"{kind.rpartition('_')[2]}{number}"
    if kind == "domain":
        return Resource(name, kind)
    if kind != "image":
        return Resource(name, kind, size=choices.pick(_SIZES + _HUGE_SIZES * rare))
    formats = _COLOR_FORMATS + _DEPTH_FORMATS * features.depth_stencil
    return Resource(
        name,
        kind,
        format=choices.pick(formats + _RARE_FORMATS * (rare and features.depth_stencil)),
        extent=(16, 16, 1),
        mips=choices.pick((1, 1, 2, 2, 3, 5)),
        layers=choices.pick((1, 1, 2, 2, 3, 6)),
    )


def _with_states(choices: Choices, style: Style, resource: Resource, families: list[int]) -> Resource:
    if resource.kind == "domain":
        return resource
    features = style.features
    lasting: list[Lifetime] = [
        "persistent",
        "persistent",
        "double_buffered" if features.double_buffering else "persistent",
    ]
    lasting += ["imported"] * 5 if features.imports else []
    resource = replace(
        resource,
        lifetime=choices.pick(lasting) if choices.chance(style.lasting) else "transient",
        sharing="concurrent" if choices.chance(style.shared) or not features.exclusive_sharing else "exclusive",
    )
    layouts = layouts_for(aspects_of(resource), (), features)
    if resource.lifetime == "imported" and (layouts or choices.chance(80)):
        layout = choices.pick(layouts + ("UNDEFINED",) * features.rare_uses) if layouts else None
        layout = GENERAL if layout and not features.import_layouts else layout
        resource = replace(resource, initial=Initial(layout, choices.pick(families) if has_owner(resource) else 0))
    may_have_final = {"transient": features.rare_uses, "double_buffered": features.frames}.get(resource.lifetime, True)
    if may_have_final and choices.chance(style.final // 3 if resource.lifetime == "transient" else style.final):
        layout = choices.pick(layouts) if layouts and not choices.chance(15) else None
        family = choices.pick(families) if has_owner(resource) and choices.chance(70) else None
        if layout or family is not None:
            resource = replace(resource, final=Final(layout, family))
    return resource
