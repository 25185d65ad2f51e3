"""Acceleration structures, and the pipelines and queries that trace them."""

import numpy as np
import pytest

import syncproof as sp
from tests.library.support import compute, nothing, queues_of, uses_of

TRIANGLE = np.array([[-5, -5, 0], [5, -5, 0], [0, 5, 0]], np.float32)


class Probe(sp.Head):
    scene = sp.Address()
    found = sp.Pointer(sp.READ | sp.OVERWRITE, "float")


QUERY = """
#extension GL_EXT_ray_query : require
void main() {
    rayQueryEXT query;
    rayQueryInitializeEXT(query, accelerationStructureEXT(push.scene), 0, 1, vec3(0), 0, vec3(0, 0, 1), 100);
    while (rayQueryProceedEXT(query)) {}
    bool hit = rayQueryGetIntersectionTypeEXT(query, true) != gl_RayQueryCommittedIntersectionNoneEXT;
    push.found.at[0] = hit ? rayQueryGetIntersectionTEXT(query, true) : -1;
    if (hit) push.found.at[0] += rayQueryGetIntersectionInstanceCustomIndexEXT(query, true);
}
"""


def at(z):
    return np.c_[np.eye(3), [0, 0, z]]


def probe(graph, scene):
    """How far along z the scene is hit, plus the instance's custom index."""
    pipeline, found = compute(graph.context, QUERY, Probe), graph.buffer("found", 1, "float")
    task = graph.compute("probe", Probe(scene=scene, found=found)).on_queue("graphics")
    task.executes(lambda task: task.recorder.bind(pipeline).dispatch(1))
    return graph.read_back(found)


def mesh(graph, **options):
    vertices = graph.buffer("vertices", 3, "vec3")
    graph.upload(vertices, TRIANGLE, queue="transfer")
    return graph.acceleration_structure("mesh", sp.Triangles(vertices), **options)


@pytest.mark.parametrize("static", [True, False])
def test_a_scene_is_built_on_the_compute_queue_and_its_instances_move(gpu, static):
    graph, transform = gpu.graph(alias=True), at(2)
    shape = mesh(graph, static=static, queue="compute")
    instances = [sp.Instance(shape, transform, custom_index=100), sp.Instance(shape, at(1), mask=2)]
    result = probe(graph, graph.acceleration_structure("scene", instances, queue="compute"))
    graph.execute()
    transform[2, 3] = 7
    graph.execute()
    assert (result.get(1), result.get()) == (102, 107)
    assert queues_of(graph)["build mesh"] == queues_of(graph)["build scene"] == "comp0"


def test_whoever_traces_a_scene_reads_what_it_instances(graph):
    probe(graph, graph.acceleration_structure("scene", [sp.Instance(mesh(graph))]))
    read = [use.resource for use in uses_of(graph, "probe") if use.access == ("ACCELERATION_STRUCTURE_READ",)]
    assert read == ["scene", "mesh"]


def test_external_structures_are_swapped_and_rebuilt(gpu, graph):
    shape = gpu.mesh("mesh", TRIANGLE[::-1], [[2, 1, 0]])
    scenes = [gpu.scene(f"scene {z}", [sp.Instance(shape, at(z))]) for z in (3, 4)]
    external = sp.External(scenes[0])
    result = probe(graph, graph.external(external))
    graph.execute()
    external.set(scenes[1])
    graph.execute()
    assert (result.get(1), result.get()) == (3, 4)
    with pytest.raises(sp.InvalidInput, match="top-level acceleration structure, not a bottom"):
        external.set(shape)

    builder = gpu.graph()
    builder.build(builder.external(external), [sp.Instance(shape, at(9))])
    builder.execute(), graph.execute()
    assert result.get() == 9


def test_boxes_are_traced_with_an_intersection_shader(gpu, graph):
    header = "#extension GL_EXT_ray_tracing : require\n"
    raygen = """layout(location = 0) rayPayloadEXT float t; void main() { t = -1;
        traceRayEXT(accelerationStructureEXT(push.scene), 0, 255, 0, 0, 0, vec3(0), 0, vec3(0, 0, 1), 100, 0);
        push.found.at[0] = t; }"""
    hit = "layout(location = 0) rayPayloadInEXT float t; void main() { t = gl_HitTEXT; }"
    group = sp.HitGroup(header + hit, intersection=header + "void main() { reportIntersectionEXT(5.5, 0); }")
    pipeline = gpu.ray_tracing_pipeline(header + raygen, [header + "void main() {}"], [sp.HitGroup(), group], Probe)
    corners, found = graph.buffer("corners", 2, "vec3"), graph.buffer("found", 1, "float")
    graph.upload(corners, [[-1, -1, 5], [1, 1, 6]])
    boxes = graph.acceleration_structure("boxes", sp.Boxes(corners))
    scene = graph.acceleration_structure("scene", [sp.Instance(boxes, hit_group=1)])
    graph.ray_tracing("trace", Probe(scene=scene, found=found)).executes(
        lambda t: t.recorder.bind(pipeline).trace_rays(1)
    )
    result = graph.read_back(found)
    graph.execute()
    assert result.get() == 5.5
    with pytest.raises(sp.Unavailable, match="nests rays only"):
        gpu.ray_tracing_pipeline(header + "void main() {}", recursion=1000)


def build(graph, geometry, **options):
    return graph.acceleration_structure("built", geometry, **options)


def outgrow(graph):
    graph.build(mesh(graph), sp.Triangles(graph.buffer("many", 3000, "vec3")))


def swap_vertices(graph):
    vertices = sp.External(graph.context.buffer("few", 3, "vec3"))
    build(graph, sp.Triangles(graph.external(vertices)))
    vertices.set(graph.context.buffer("more", 6, "vec3"))


REFUSED = [
    (lambda g: build(g, []), "one kind only"),
    (lambda g: build(g, sp.Triangles(g.buffer("v", 3, "vec2"))), "three floats"),
    (lambda g: build(g, sp.Triangles(g.buffer("v", 4, "vec3"))), "no whole number of triangles"),
    (lambda g: build(g, sp.Triangles(g.buffer("v", 3, "vec3"), g.buffer("i", 3, "uint16"))), "buffer of uint32"),
    (lambda g: build(g, [sp.Instance(g.buffer("v", 4))]), "not a bottom-level"),
    (lambda g: build(g, [sp.Instance(mesh(g), np.eye(3))]), "3 or 4 rows of 4"),
    (lambda g: build(g, [sp.Instance(mesh(g), custom_index=2**24)]), "24 bits"),
    (lambda g: build(g, [sp.Instance(mesh(g))], static=True), "must be too"),
    (lambda g: g.build(shape := mesh(g), [sp.Instance(shape)]), "not a top-level"),
    (lambda g: mesh(g).bytes(0, 4), "always whole"),
    (lambda g: g.clear(mesh(g)), "CLEAR cannot WRITE this acceleration structure"),
    (lambda g: g.compute("task").writes(mesh(g)).executes(nothing), "cannot WRITE"),
    (outgrow, "the build needs"),
    (swap_vertices, "changed size"),
]


@pytest.mark.parametrize(("declare", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_bad_geometry_is_refused(lasting_graph, declare, cause):
    with pytest.raises(sp.InvalidInput, match=cause):
        declare(lasting_graph)
        lasting_graph.execute()
