!> athena's layers for graphs. Each takes the vertices from the layer before it.
module tritonia_graph_layers
  use tritonia_layers, only: activation_name, layer, weight_keys
  use tritonia_sequence, only: layer_type
  use tritonia_text, only: integer_key, integer_text, lower, text_key
  implicit none (type, external)
  private
  public :: kipf_msgpass_layer_type, duvenaud_msgpass_layer_type, graph_nop_layer_type

contains

  !> The features before the first step and after each, from one number for all or from all of them.
  pure function widths_of(num_vertex_features, num_time_steps) result(widths)
    integer, intent(in) :: num_vertex_features(:), num_time_steps
    integer :: widths(0:max(num_time_steps, 0))

    if (num_time_steps < 1 .or. all(size(num_vertex_features) /= [1, size(widths)])) then
      error stop "tritonia: `num_vertex_features` needs one number, or one more than `num_time_steps`"
    end if
    widths = num_vertex_features(1)
    if (size(num_vertex_features) > 1) widths = num_vertex_features
  end function widths_of

  pure function on_graphs(keys, num_inputs, num_edge_features) result(new)
    character(*), intent(in) :: keys
    integer, intent(in), optional :: num_inputs, num_edge_features
    type(layer_type) :: new

    new = layer(keys)
    if (present(num_inputs)) new%input_shape = [num_inputs]
    if (present(num_edge_features)) new%edge_features = num_edge_features
    new%takes_graph = .true.
    new%gives_vector = .true.
  end function on_graphs

  pure function kipf_msgpass_layer_type(num_vertex_features, num_time_steps, activation, &
    kernel_initialiser) result(new)
    integer, intent(in) :: num_vertex_features(:), num_time_steps
    character(*), intent(in), optional :: activation, kernel_initialiser
    type(layer_type) :: new
    character(:), allocatable :: keys
    integer :: widths(0:max(num_time_steps, 0)), step

    widths = widths_of(num_vertex_features, num_time_steps)
    keys = ""
    do step = 1, num_time_steps
      if (step > 1) keys = keys // " }, { "
      keys = keys // 'kind = "kipf"' // integer_key("outputs", widths(step)) &
        // weight_keys(.false., activation, kernel_initialiser)
    end do
    new = on_graphs(keys, widths(0))
    new%positions = num_time_steps
  end function kipf_msgpass_layer_type

  !> It gives `num_outputs` numbers for each graph.
  pure function duvenaud_msgpass_layer_type(num_vertex_features, num_edge_features, num_time_steps, &
    max_vertex_degree, num_outputs, min_vertex_degree, message_activation, readout_activation, &
    kernel_initialiser) result(new)
    integer, intent(in) :: num_vertex_features(:), num_edge_features(:), num_time_steps
    integer, intent(in) :: max_vertex_degree, num_outputs
    integer, intent(in), optional :: min_vertex_degree
    character(*), intent(in), optional :: message_activation, readout_activation, kernel_initialiser
    type(layer_type) :: new
    character(:), allocatable :: keys
    integer :: widths(0:max(num_time_steps, 0))

    widths = widths_of(num_vertex_features, num_time_steps)
    keys = 'kind = "duvenaud", widths = ' // integer_text(widths(1:)) // integer_key("outputs", num_outputs) &
      // integer_key("max_degree", max_vertex_degree) // integer_key("min_degree", min_vertex_degree)
    if (present(message_activation)) then
      keys = keys // text_key("message_activation", activation_name(message_activation))
    end if
    if (present(readout_activation)) then
      keys = keys // text_key("readout_activation", activation_name(readout_activation))
    end if
    if (present(kernel_initialiser)) keys = keys // text_key("weight_initialiser", lower(kernel_initialiser))
    new = on_graphs(keys, widths(0), maxval(num_edge_features))
  end function duvenaud_msgpass_layer_type

  !> Its kernel takes the `coord_dim` features of each edge.
  pure function graph_nop_layer_type(num_outputs, coord_dim, kernel_hidden, num_inputs, use_bias, &
    activation, kernel_initialiser, bias_initialiser) result(new)
    integer, intent(in) :: num_outputs, coord_dim
    integer, intent(in), optional :: kernel_hidden, num_inputs
    logical, intent(in), optional :: use_bias
    character(*), intent(in), optional :: activation, kernel_initialiser, bias_initialiser
    type(layer_type) :: new

    new = on_graphs('kind = "graph_operator"' // integer_key("outputs", num_outputs) &
      // integer_key("hidden", kernel_hidden, num_outputs) &
      // weight_keys(use_bias, activation, kernel_initialiser, bias_initialiser), num_inputs, coord_dim)
  end function graph_nop_layer_type

end module tritonia_graph_layers
