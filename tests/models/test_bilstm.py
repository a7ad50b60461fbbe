import torch
from torch import nn

from vidgraph.models.bilstm import read_packed, read_whole
from vidgraph.models.dlsg.packed import Tokens


def test_unequal_clips_are_read_as_torch_reads_each_alone():
    torch.manual_seed(0)
    lstm = nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True).double()
    counts, rows = torch.tensor([2, 5, 1, 5]), torch.randn(4, 6, 3, dtype=torch.double)
    steps = Tokens.of(counts, rows.device, 6)
    ours = steps.pad(read_packed(lstm, steps.pack(rows), steps))
    alone = torch.zeros_like(ours)
    for clip, count in enumerate(counts):
        alone[clip, :count] = lstm(rows[clip, :count])[0]
    torch.testing.assert_close(ours, alone)
    gradients = (torch.autograd.grad(x.sin().sum(), [*lstm.parameters()]) for x in (ours, alone))
    torch.testing.assert_close(*gradients)


def test_autocast_never_reaches_the_lstm():
    lstm, rows = nn.LSTM(3, 4, batch_first=True, bidirectional=True), torch.rand(2, 3, 3).bfloat16()
    steps = Tokens.of(torch.tensor([3, 3]), rows.device)
    with torch.autocast("cpu", torch.bfloat16):
        found = read_whole(lstm, rows), steps.pad(read_packed(lstm, steps.pack(rows), steps))
    torch.testing.assert_close(found, (lstm(rows.float())[0],) * 2)
