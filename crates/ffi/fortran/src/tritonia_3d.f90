!> The layers for a grid of three axes.
module tritonia_3d
  use tritonia_layers, only: layer, mode_key, padding_keys, weight_keys
  use tritonia_sequence, only: layer_type
  use tritonia_text, only: integer_key, real_key
  implicit none (type, external)
  private
  public :: conv_layer, maxpool_layer, avgpool_layer, pad_layer, batchnorm_layer, dropblock_layer

  integer, parameter :: axes = 3

contains

  include "tritonia_grid.inc"

end module tritonia_3d
