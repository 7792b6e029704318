! The layers for a grid with so many `axes`, which the channels follow.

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
    new = on_grid('kind = "conv"' // integer_key("outputs", filters) &
      // integer_key("size", kernel_size, 3) // integer_key("stride", stride) &
      // integer_key("dilation", dilation) // padding_keys(padding) &
      // weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser), input_shape)
  end function conv_layer

  pure function maxpool_layer(input_shape, pool_size, stride, padding) result(new)
    integer, intent(in), optional :: input_shape(:), pool_size(..), stride(..)
    character(*), intent(in), optional :: padding
    type(layer_type) :: new

    new = on_grid('kind = "max_pool"' // pool_keys(pool_size, stride, padding), input_shape)
  end function maxpool_layer

  pure function avgpool_layer(input_shape, pool_size, stride, padding) result(new)
    integer, intent(in), optional :: input_shape(:), pool_size(..), stride(..)
    character(*), intent(in), optional :: padding
    type(layer_type) :: new

    new = on_grid('kind = "avg_pool"' // pool_keys(pool_size, stride, padding), input_shape)
  end function avgpool_layer

  pure function pad_layer(padding, method, input_shape) result(new)
    integer, intent(in) :: padding(..)
    character(*), intent(in) :: method
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = on_grid('kind = "pad"' // integer_key("padding", padding) // mode_key(method), input_shape)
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
    new = on_grid(keys, input_shape)
    new%keeps_shape = .true.
    ! It also takes a plain vector of features.
    if (axes == 1) new%ranks(1) = 1
  end function batchnorm_layer

  pure function dropblock_layer(rate, block_size, input_shape) result(new)
    class(*), intent(in) :: rate
    integer, intent(in) :: block_size
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = on_grid('kind = "drop_block"' // real_key("rate", rate) // integer_key("size", block_size), &
      input_shape)
  end function dropblock_layer

  pure function pool_keys(pool_size, stride, padding) result(keys)
    integer, intent(in), optional :: pool_size(..), stride(..)
    character(*), intent(in), optional :: padding
    character(:), allocatable :: keys

    keys = integer_key("size", pool_size, 2) // integer_key("stride", stride, 2) &
      // padding_keys(padding)
  end function pool_keys

  pure function on_grid(keys, input_shape) result(new)
    character(*), intent(in) :: keys
    integer, intent(in), optional :: input_shape(:)
    type(layer_type) :: new

    new = layer(keys, input_shape)
    new%ranks = axes + 1
  end function on_grid
