import pytest
import torch

from metsweep.training import Learner, Settings
from metsweep.training.optimiser import make_optimiser

pytestmark = pytest.mark.slow


class Matrices(Learner):
    def __init__(self, shapes):
        super().__init__(None)
        self.each = torch.nn.ParameterList(torch.zeros(shape) for shape in shapes)

    def orthogonalised(self):
        return list(self.each)


def stepped(gradients):
    model = Matrices([each.shape for each in gradients])
    optimiser = make_optimiser(model, Settings(steps=1))
    for matrix, gradient in zip(model.each, gradients, strict=True):
        matrix.grad = gradient.clone()
    optimiser.step()
    return [each.detach() for each in model.each]


def test_muon_moves_each_matrix_downhill_by_itself_and_equally_far_in_all_directions():
    torch.manual_seed(0)
    shapes = (12, 4), (12, 4), (4, 12), (4, 4, 1, 3)
    gradients = [10**number * torch.randn(shape) for number, shape in enumerate(shapes)]
    for gradient, moved in zip(gradients, stepped(gradients), strict=True):
        torch.testing.assert_close(moved, stepped([gradient])[0])
        lengths = torch.linalg.svdvals(moved.flatten(1))
        assert (moved * gradient).sum() < 0 and lengths.min() > lengths.max() / 2
