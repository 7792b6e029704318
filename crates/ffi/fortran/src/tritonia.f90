!> Neural networks inside a Fortran program. Beside it there are `tritonia_tensors` and
!> `tritonia_files`; all other modules are private.
module tritonia
  use tritonia_1d, only: avgpool1d_layer_type => avgpool_layer, conv1d_layer_type => conv_layer, &
    batchnorm1d_layer_type => batchnorm_layer, maxpool1d_layer_type => maxpool_layer, &
    pad1d_layer_type => pad_layer
  use tritonia_2d, only: avgpool2d_layer_type => avgpool_layer, conv2d_layer_type => conv_layer, &
    batchnorm2d_layer_type => batchnorm_layer, maxpool2d_layer_type => maxpool_layer, &
    pad2d_layer_type => pad_layer, dropblock2d_layer_type => dropblock_layer
  use tritonia_3d, only: avgpool3d_layer_type => avgpool_layer, conv3d_layer_type => conv_layer, &
    batchnorm3d_layer_type => batchnorm_layer, maxpool3d_layer_type => maxpool_layer, &
    pad3d_layer_type => pad_layer, dropblock3d_layer_type => dropblock_layer
  use tritonia_arrays, only: array_view, no_array, view
  use tritonia_c, only: tritonia_bad_argument, tritonia_bad_shape, tritonia_failed, &
    tritonia_internal_error
  use tritonia_device, only: set_device
  use tritonia_graph, only: graph_type
  use tritonia_graph_layers, only: duvenaud_msgpass_layer_type, graph_nop_layer_type, kipf_msgpass_layer_type
  use tritonia_layers, only: actv_layer_type, dropout_layer_type, flatten_layer_type, &
    full_layer_type, input_layer_type, layer, recurrent_layer_type, reshape_layer_type
  use tritonia_operator_layers, only: dynamic_lno_layer_type, fixed_lno_layer_type, &
    neural_operator_layer_type, orthogonal_attention_layer_type, orthogonal_nop_block_type, &
    spectral_filter_layer_type
  use tritonia_optimisers, only: adagrad_optimiser_type, adam_optimiser_type, base_optimiser_type, &
    clip_dict_type, clip_type, optimiser_type, rmsprop_optimiser_type, sgd_optimiser_type
  use tritonia_potential, only: potential_type
  use tritonia_real64, only: network_type => typed
  use tritonia_sequence, only: layer_type
  use tritonia_vector, only: vector_optimiser_type
  implicit none (type, external)
  public
end module tritonia
