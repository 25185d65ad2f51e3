"""The slices of a 3D image, which views, barriers and transitions name as layers."""

from syncproof_fuzz.streams import Attachment, Subpass, SubpassDependency, Use
from syncproof_fuzz.streams.shapes import struct
from tests.recordings.twins import COPY_READ, DRAWN, EVERYTHING, RAW, image, read, twin, write

VOLUME = {"size": (16, 16, 4), "flags": "2D_ARRAY_COMPATIBLE"}


def texels(volume, z):
    return volume.box(0, 0, 16, 16, z=z)


@twin(RAW, "resources-image-views-compatibility", features=["maintenance9"])
def test_a_shader_reads_only_the_slice_of_its_view(s, c, wrong):
    volume = image(s, **VOLUME)
    write(c, texels(volume, 1 + wrong))
    c.dispatch(Use("SAMPLED_IMAGE", "read", volume.at(layer=2)))


@twin("layout.use", "renderpass-layout-transitions", features=lambda wrong: ["maintenance9"] * (not wrong), also=[RAW])
def test_before_maintenance9_a_pass_gives_every_slice_its_final_layout(s, c, wrong):
    volume = image(s, **VOLUME)
    target = Attachment(volume.at(layer=2), final="TRANSFER_SRC_OPTIMAL")
    with c.render_pass([target], [Subpass([0])], [SubpassDependency(0, None, DRAWN, COPY_READ)]):
        pass
    read(c, texels(volume, 1))


@twin("layout.use", "vkTransitionImageLayout", features=["maintenance9"])
def test_with_maintenance9_the_host_gives_one_slice_its_layout(s, c, wrong):
    volume = s.image(usage="HOST_TRANSFER", **VOLUME)
    part = volume.at(layer=2).subresource_range()
    change = struct("HostImageLayoutTransitionInfoEXT", image=volume.handle, newLayout="GENERAL", subresourceRange=part)
    s.on_device("vkTransitionImageLayoutEXT", transitionCount=1, pTransitions=[change])
    c.barrier("", EVERYTHING)
    write(c, texels(volume, 2 + wrong))
