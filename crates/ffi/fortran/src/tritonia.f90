!> Neural networks inside a Fortran program. This is the only module to use.
module tritonia
  use tritonia_arrays, only: array_view, no_array, view
  use tritonia_c, only: tritonia_bad_argument, tritonia_bad_shape, tritonia_failed, &
    tritonia_internal_error
  ! The input decides the number of axes, so one layer has all of athena's names for it.
  use tritonia_layers, only: actv_layer_type, dropout_layer_type, flatten_layer_type, &
    full_layer_type, input_layer_type, layer, layer_type, reshape_layer_type, &
    avgpool1d_layer_type => avgpool_layer, avgpool2d_layer_type => avgpool_layer, &
    avgpool3d_layer_type => avgpool_layer, batchnorm1d_layer_type => batchnorm_layer, &
    batchnorm2d_layer_type => batchnorm_layer, batchnorm3d_layer_type => batchnorm_layer, &
    conv1d_layer_type => conv_layer, conv2d_layer_type => conv_layer, &
    conv3d_layer_type => conv_layer, dropblock2d_layer_type => dropblock_layer, &
    dropblock3d_layer_type => dropblock_layer, maxpool1d_layer_type => maxpool_layer, &
    maxpool2d_layer_type => maxpool_layer, maxpool3d_layer_type => maxpool_layer, &
    pad1d_layer_type => pad_layer, pad2d_layer_type => pad_layer, pad3d_layer_type => pad_layer
  use tritonia_optimisers, only: adagrad_optimiser_type, adam_optimiser_type, base_optimiser_type, &
    clip_dict_type, clip_type, optimiser_type, rmsprop_optimiser_type, sgd_optimiser_type
  use tritonia_potential, only: potential_type
  use tritonia_real64, only: network_type => typed
  implicit none (type, external)
  public
end module tritonia
