!> Layers under athena's names. Each only writes its part of a job, which `compile` then checks.
module tritonia_layers
  use tritonia_sequence, only: any_length, layer_type
  use tritonia_text, only: flag_key, integer_key, lower, quoted, real_key, text_key
  implicit none (type, external)
  private
  public :: layer, input_layer_type, full_layer_type, actv_layer_type
  public :: flatten_layer_type, reshape_layer_type, dropout_layer_type
  public :: recurrent_layer_type, activation_name, mode_key, on_vectors, padding_keys, weight_keys

contains

  !> Any layer of the job file, as in `layer('kind = "gru", outputs = 8')`. Its axes are the job's.
  pure function layer(keys, input_shape)
    character(*), intent(in) :: keys
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: layer

    layer%items = "{ " // trim(keys) // " }," // new_line("a")
    if (present(input_shape)) layer%input_shape = input_shape
  end function layer

  !> With an `index` above 1, a further input of the network, which later layers list.
  pure function input_layer_type(input_shape, index) result(new)
    integer, intent(in) :: input_shape(:)
    integer, intent(in), optional :: index
    type(layer_type) :: new

    allocate (new%input_shape, source=input_shape)
    new%keeps_shape = .true.
    new%positions = 0
    if (present(index)) new%input = index
  end function input_layer_type

  pure function full_layer_type(num_outputs, num_inputs, use_bias, activation, kernel_initialiser, &
    bias_initialiser) result(new)
    integer, intent(in) :: num_outputs
    integer, intent(in), optional :: num_inputs
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    type(layer_type) :: new

    new = on_vectors('kind = "linear"', num_outputs, num_inputs, &
      weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser))
  end function full_layer_type

  pure function on_vectors(kind_keys, num_outputs, num_inputs, other_keys) result(new)
    character(*), intent(in) :: kind_keys, other_keys
    integer, intent(in) :: num_outputs
    integer, intent(in), optional :: num_inputs
    type(layer_type) :: new

    new = layer(kind_keys // integer_key("outputs", num_outputs) // other_keys)
    if (present(num_inputs)) new%input_shape = [num_inputs]
    new%needs_vector = .true.
    new%gives_vector = .true.
  end function on_vectors

  !> Runs whole sequences `(features, steps, samples)`, of any number of steps. `cell` is "elman", which
  !> is athena's, "gru" or "lstm". A full layer after it acts on each step.
  pure function recurrent_layer_type(hidden_size, input_size, use_bias, activation, cell, last_only) &
    result(new)
    integer, intent(in) :: hidden_size
    integer, intent(in), optional :: input_size
    logical, intent(in), optional :: use_bias, last_only
    character(*), intent(in), optional :: activation, cell
    type(layer_type) :: new
    character(:), allocatable :: keys

    keys = 'kind = "elman"'
    if (present(cell)) keys = "kind = " // quoted(cell)
    if (present(activation)) keys = keys // text_key("hidden_activation", activation_name(activation))
    new = layer(keys // integer_key("outputs", hidden_size) // flag_key("bias", use_bias) &
      // flag_key("last_only", last_only))
    if (present(input_size)) new%input_shape = [input_size, any_length]
    new%gives_vector = .true.
  end function recurrent_layer_type

  pure function dropout_layer_type(rate, input_shape) result(new)
    class(*), intent(in) :: rate
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = layer('kind = "dropout"' // real_key("rate", rate), input_shape)
    new%keeps_shape = .true.
  end function dropout_layer_type

  pure function flatten_layer_type(input_shape) result(new)
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = layer('kind = "flatten"', input_shape)
    new%gives_vector = .true.
  end function flatten_layer_type

  pure function reshape_layer_type(output_shape, input_shape) result(new)
    integer, intent(in) :: output_shape(:)
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = layer('kind = "reshape"' // integer_key("shape", output_shape), input_shape)
    new%gives_vector = size(output_shape) == 1
  end function reshape_layer_type

  pure function actv_layer_type(activation, input_shape) result(new)
    character(*), intent(in) :: activation
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = layer("kind = " // quoted(activation_name(activation)), input_shape)
    new%keeps_shape = .true.
  end function actv_layer_type

  pure function activation_name(activation) result(name)
    character(*), intent(in), optional :: activation
    character(:), allocatable :: name

    name = "identity"
    if (present(activation)) name = trim(lower(activation))
    if (name == "none" .or. name == "linear") name = "identity"
  end function activation_name

  !> With athena's choice of first weights.
  pure function weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser) result(keys)
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    character(:), allocatable :: keys, name, kernel, bias

    name = activation_name(activation)
    select case (name)
    case ("selu")
      kernel = "lecun_normal"
    case ("relu", "leaky_relu")
      kernel = "he_uniform"
    case default
      kernel = "glorot_uniform"
    end select
    bias = "zeros"
    if (present(kernel_initialiser)) kernel = trim(lower(kernel_initialiser))
    if (present(bias_initialiser)) bias = trim(lower(bias_initialiser))
    if (kernel == "ident") kernel = "identity"
    keys = flag_key("bias", use_bias) // text_key("weight_initialiser", kernel) &
      // text_key("bias_initialiser", bias) // text_key("activation", name)
  end function weight_keys

  !> athena's method says both how much to pad and with what.
  pure function padding_keys(method) result(keys)
    character(*), intent(in), optional :: method
    character(:), allocatable :: keys

    keys = ""
    if (.not. present(method)) return
    select case (lower(method))
    case ("valid", "none")
    case ("full")
      keys = text_key("padding", "full")
    case default
      keys = text_key("padding", "same") // mode_key(method)
    end select
  end function padding_keys

  pure function mode_key(method) result(key)
    character(*), intent(in) :: method
    character(:), allocatable :: key

    select case (lower(method))
    case ("full", "same", "zero", "constant", "const")
      key = ""
    case ("circ")
      key = text_key("padding_mode", "circular")
    case ("reflection", "refl")
      key = text_key("padding_mode", "reflect")
    case ("replication", "repl", "copy")
      key = text_key("padding_mode", "replicate")
    case default
      key = text_key("padding_mode", method)
    end select
  end function mode_key

end module tritonia_layers
