import torch
import torch.nn.functional as F

from cascade_style.nn.student import Student


def test_rendering_with_joined_maps_equals_the_layers_in_turn():
    net, x = Student(), torch.randn(64, 6, 5)
    torch.nn.init.normal_(net.fine[0].branch[2].weight, std=0.1)
    cells = net.fine(x[None])[0].unflatten(0, (4, 3)).transpose(0, 1).flatten(0, 1)
    torch.testing.assert_close(net.render(x), F.pixel_shuffle(cells, 2) / 4 + 0.5)
