!> Layers under athena's names. Each only writes its part of a job, which `compile` then checks.
module tritonia_layers
  use tritonia_text, only: flag_key, integer_key, lower, quoted, real_key, text_key
  implicit none (type, external)
  private
  public :: layer_type, layer, append, input_layer_type, full_layer_type, actv_layer_type
  public :: flatten_layer_type, reshape_layer_type, dropout_layer_type
  public :: conv_layer, maxpool_layer, avgpool_layer, pad_layer, batchnorm_layer, dropblock_layer

  !> One layer, or several in a row.
  type :: layer_type
    !> Items of `model.layers`, each followed by a comma.
    character(:), allocatable :: items
    !> That of one sample, if it has been given.
    integer, allocatable :: input_shape(:)
    logical :: needs_vector = .false., gives_vector = .false., keeps_shape = .false.
  end type layer_type

contains

  !> Any layer of the job file, as in `layer('kind = "gru", outputs = 8')`. Its axes are the job's.
  pure function layer(keys, input_shape)
    character(*), intent(in) :: keys
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: layer

    layer%items = "{ " // trim(keys) // " }," // new_line("a")
    if (present(input_shape)) layer%input_shape = input_shape
  end function layer

  !> Adds `next` to a row of layers. As in athena, a grid is flattened for a full layer.
  pure subroutine append(row, next)
    type(layer_type), intent(inout) :: row
    type(layer_type), intent(in) :: next

    if (.not. allocated(row%items)) then
      row%items = ""
      if (allocated(next%input_shape)) then
        row%input_shape = next%input_shape
        row%gives_vector = size(next%input_shape) == 1
      end if
    end if
    if (next%needs_vector .and. .not. row%gives_vector) row%items = row%items // '"flatten", '
    if (allocated(next%items)) row%items = row%items // next%items
    if (.not. next%keeps_shape) row%gives_vector = next%gives_vector
  end subroutine append

  pure function input_layer_type(input_shape) result(new)
    integer, intent(in) :: input_shape(:)
    type(layer_type) :: new

    allocate (new%input_shape, source=input_shape)
    new%keeps_shape = .true.
  end function input_layer_type

  pure function full_layer_type(num_outputs, num_inputs, use_bias, activation, kernel_initialiser, &
    bias_initialiser) result(new)
    integer, intent(in) :: num_outputs
    integer, intent(in), optional :: num_inputs
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    type(layer_type) :: new

    new = layer('kind = "linear"' // integer_key("outputs", num_outputs) &
      // weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser))
    if (present(num_inputs)) new%input_shape = [num_inputs]
    new%needs_vector = .true.
    new%gives_vector = .true.
  end function full_layer_type

  pure function conv_layer(input_shape, num_filters, kernel_size, stride, dilation, padding, &
    use_bias, activation, kernel_initialiser, bias_initialiser) result(new)
    integer, intent(in), optional :: input_shape(:), num_filters
    integer, intent(in), optional :: kernel_size(..), stride(..), dilation(..)
    character(*), intent(in), optional :: padding, activation, kernel_initialiser, bias_initialiser
    logical, intent(in), optional :: use_bias
    type(layer_type) :: new
    integer :: filters

    filters = 32
    if (present(num_filters)) filters = num_filters
    new = layer('kind = "conv"' // integer_key("outputs", filters) &
      // integer_key("size", kernel_size, 3) // integer_key("stride", stride) &
      // integer_key("dilation", dilation) // padding_keys(padding) &
      // weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser), input_shape)
  end function conv_layer

  pure function maxpool_layer(input_shape, pool_size, stride, padding) result(new)
    integer, intent(in), optional :: input_shape(:), pool_size(..), stride(..)
    character(*), intent(in), optional :: padding
    type(layer_type) :: new

    new = layer('kind = "max_pool"' // pool_keys(pool_size, stride, padding), input_shape)
  end function maxpool_layer

  pure function avgpool_layer(input_shape, pool_size, stride, padding) result(new)
    integer, intent(in), optional :: input_shape(:), pool_size(..), stride(..)
    character(*), intent(in), optional :: padding
    type(layer_type) :: new

    new = layer('kind = "avg_pool"' // pool_keys(pool_size, stride, padding), input_shape)
  end function avgpool_layer

  pure function pad_layer(padding, method, input_shape) result(new)
    integer, intent(in) :: padding(..)
    character(*), intent(in) :: method
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = layer('kind = "pad"' // integer_key("padding", padding) // mode_key(method), input_shape)
  end function pad_layer

  !> `momentum` is athena's: the share of the running statistics that a batch leaves in place.
  pure function batchnorm_layer(input_shape, momentum, epsilon) result(new)
    integer, intent(in), optional :: input_shape(:)
    real, intent(in), optional :: momentum
    class(*), intent(in), optional :: epsilon
    type(layer_type) :: new
    character(:), allocatable :: keys

    keys = 'kind = "batch_norm"' // real_key("epsilon", epsilon)
    if (present(momentum)) keys = keys // real_key("momentum", 1 - momentum)
    new = layer(keys, input_shape)
    new%keeps_shape = .true.
  end function batchnorm_layer

  pure function dropout_layer_type(rate, input_shape) result(new)
    class(*), intent(in) :: rate
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = layer('kind = "dropout"' // real_key("rate", rate), input_shape)
    new%keeps_shape = .true.
  end function dropout_layer_type

  pure function dropblock_layer(rate, block_size, input_shape) result(new)
    class(*), intent(in) :: rate
    integer, intent(in) :: block_size
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = layer('kind = "drop_block"' // real_key("rate", rate) // integer_key("size", block_size), &
      input_shape)
  end function dropblock_layer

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
    if (present(bias_initialiser)) bias = bias_initialiser
    if (kernel == "ident") kernel = "identity"
    keys = flag_key("bias", use_bias) // text_key("weight_initialiser", kernel) &
      // text_key("bias_initialiser", bias) // text_key("activation", name)
  end function weight_keys

  pure function pool_keys(pool_size, stride, padding) result(keys)
    integer, intent(in), optional :: pool_size(..), stride(..)
    character(*), intent(in), optional :: padding
    character(:), allocatable :: keys

    keys = integer_key("size", pool_size, 2) // integer_key("stride", stride, 2) &
      // padding_keys(padding)
  end function pool_keys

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
    case ("valid", "none", "full", "same", "zero", "constant", "const")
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
