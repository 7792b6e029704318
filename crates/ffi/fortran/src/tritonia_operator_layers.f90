!> athena's operator layers, which take a function's values on a grid as one vector.
module tritonia_operator_layers
  use tritonia_layers, only: on_vectors, weight_keys
  use tritonia_sequence, only: layer_type
  use tritonia_text, only: integer_key
  implicit none (type, external)
  private
  public :: neural_operator_layer_type, fixed_lno_layer_type, dynamic_lno_layer_type, &
    spectral_filter_layer_type, orthogonal_nop_block_type, orthogonal_attention_layer_type

contains

  pure function neural_operator_layer_type(num_outputs, num_inputs, use_bias, activation, &
    kernel_initialiser, bias_initialiser) result(new)
    integer, intent(in) :: num_outputs
    integer, intent(in), optional :: num_inputs
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    type(layer_type) :: new

    new = on_vectors('kind = "mean_operator"', num_outputs, num_inputs, &
      weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser))
  end function neural_operator_layer_type

  pure function fixed_lno_layer_type(num_outputs, num_modes, num_inputs, use_bias, activation, &
    kernel_initialiser, bias_initialiser) result(new)
    integer, intent(in) :: num_outputs, num_modes
    integer, intent(in), optional :: num_inputs
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    type(layer_type) :: new

    new = on_vectors('kind = "fixed_exponentials"' // integer_key("modes", num_modes), num_outputs, &
      num_inputs, weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser))
  end function fixed_lno_layer_type

  pure function dynamic_lno_layer_type(num_outputs, num_modes, num_inputs, use_bias, activation, &
    kernel_initialiser, bias_initialiser) result(new)
    integer, intent(in) :: num_outputs, num_modes
    integer, intent(in), optional :: num_inputs
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    type(layer_type) :: new

    new = on_vectors('kind = "learned_exponentials"' // integer_key("modes", num_modes), num_outputs, &
      num_inputs, weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser))
  end function dynamic_lno_layer_type

  pure function spectral_filter_layer_type(num_outputs, num_modes, num_inputs, use_bias, activation, &
    kernel_initialiser, bias_initialiser) result(new)
    integer, intent(in) :: num_outputs, num_modes
    integer, intent(in), optional :: num_inputs
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    type(layer_type) :: new

    new = on_vectors('kind = "cosine_filter"' // integer_key("modes", num_modes), num_outputs, num_inputs, &
      weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser))
  end function spectral_filter_layer_type

  pure function orthogonal_nop_block_type(num_outputs, num_basis, num_inputs, use_bias, activation, &
    kernel_initialiser, bias_initialiser) result(new)
    integer, intent(in) :: num_outputs, num_basis
    integer, intent(in), optional :: num_inputs
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    type(layer_type) :: new

    new = on_vectors('kind = "orthogonal_basis"' // integer_key("modes", num_basis), num_outputs, &
      num_inputs, weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser))
  end function orthogonal_nop_block_type

  pure function orthogonal_attention_layer_type(num_outputs, num_basis, num_inputs, use_bias, activation, &
    kernel_initialiser, bias_initialiser) result(new)
    integer, intent(in) :: num_outputs, num_basis
    integer, intent(in), optional :: num_inputs
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    type(layer_type) :: new

    new = on_vectors('kind = "gated_basis"' // integer_key("modes", num_basis), num_outputs, num_inputs, &
      weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser))
  end function orthogonal_attention_layer_type

end module tritonia_operator_layers
