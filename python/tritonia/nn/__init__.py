"""Modules, and the layers that they are built of. Names, defaults and first weights follow PyTorch."""

from .._module import Module
from ._activations import ELU, GELU, Gaussian, Hardtanh, Identity, LeakyReLU, LogSigmoid, LogSoftmax, Mish, PReLU, Piecewise, ReLU, ReLU6, SELU, Scale, SiLU, Sigmoid, Sine, Softmax, Softplus, Softsign, Swish, Tanh
from ._containers import Sequential
from ._dense import Embedding, GRU, GaussianKAN, KAN, LSTM, Linear, MultiheadAttention, RNN
from ._graphs import Duvenaud, GraphAttention, GraphConv, GraphOperator, GraphPool, segment_max, segment_mean, segment_softmax, segment_sum
from ._grids import AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d, AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d, AvgPool1d, AvgPool2d, AvgPool3d, Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d, Flatten, MaxPool1d, MaxPool2d, MaxPool3d, Pad, Permute, Reshape, Upsample
from ._layer import initialise
from ._norms import BatchNorm, ChannelDropout, DropBlock, Dropout, GroupNorm, InstanceNorm, LayerNorm, RMSNorm
from ._operators import DeepONet, FNO, FourierLayer, GridOperator

# `BatchNorm` takes any number of spatial axes.
BatchNorm1d = BatchNorm2d = BatchNorm3d = BatchNorm

__all__ = ['AdaptiveAvgPool1d', 'AdaptiveAvgPool2d', 'AdaptiveAvgPool3d', 'AdaptiveMaxPool1d', 'AdaptiveMaxPool2d', 'AdaptiveMaxPool3d', 'AvgPool1d', 'AvgPool2d', 'AvgPool3d', 'BatchNorm', 'BatchNorm1d', 'BatchNorm2d', 'BatchNorm3d', 'ChannelDropout', 'Conv1d', 'Conv2d', 'Conv3d', 'ConvTranspose1d', 'ConvTranspose2d', 'ConvTranspose3d', 'DeepONet', 'DropBlock', 'Dropout', 'Duvenaud', 'ELU', 'Embedding', 'FNO', 'Flatten', 'FourierLayer', 'GELU', 'GRU', 'Gaussian', 'GaussianKAN', 'GraphAttention', 'GraphConv', 'GraphOperator', 'GraphPool', 'GridOperator', 'GroupNorm', 'Hardtanh', 'Identity', 'InstanceNorm', 'KAN', 'LSTM', 'LayerNorm', 'LeakyReLU', 'Linear', 'LogSigmoid', 'LogSoftmax', 'MaxPool1d', 'MaxPool2d', 'MaxPool3d', 'Mish', 'Module', 'MultiheadAttention', 'PReLU', 'Pad', 'Permute', 'Piecewise', 'RMSNorm', 'RNN', 'ReLU', 'ReLU6', 'Reshape', 'SELU', 'Scale', 'Sequential', 'SiLU', 'Sigmoid', 'Sine', 'Softmax', 'Softplus', 'Softsign', 'Swish', 'Tanh', 'Upsample', 'initialise', 'segment_max', 'segment_mean', 'segment_softmax', 'segment_sum']
