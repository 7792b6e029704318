!> Branches, further inputs, graphs, sequences, operator layers and whole jobs.
! allow(use-all)
program test_wiring
  use, intrinsic :: iso_fortran_env, only: wp => real64
  use checks, only: check, finish, near
  use tritonia
  use tritonia_files, only: read_array, shape_in_file
  implicit none (type, external)
  character(300) :: message
  integer :: stat, i

  call branches()
  call graphs()
  call molecules()
  call sequences_and_operators()
  call jobs()
  call finish()

contains

  subroutine branches()
    type(network_type) :: net, other
    real(wp), target :: x(2, 1), extra(1, 1), y(5, 1)

    x(:, 1) = [1, -2]
    extra = 7
    call net%add(actv_layer_type("relu", input_shape=[2]))
    call net%add(actv_layer_type("none"), input_list=[0, 1], operator="+")
    call net%add(input_layer_type([1], index=2))
    call net%add(actv_layer_type("none"), input_list=[-1, 2, 0])
    call net%compile(precision=wp)
    call net%predict([view(x), view(extra)], [view(y)])
    call check(near([y], [real(wp) :: 7, 2, -2, 1, -2], 0.0_wp), "merges follow their lists")

    call other%add(full_layer_type(2, 2))
    call other%add(full_layer_type(2), input_list=[1, 2])
    call other%compile(stat=stat, errmsg=message)
    call check(stat == tritonia_bad_argument .and. index(message, "layer 2: `input_list` has 2") > 0, message)
    call other%free()
    call other%add(conv2d_layer_type([6, 6, 1], 4, padding="same", activation="relu"))
    call other%add(conv2d_layer_type(num_filters=4, padding="same"))
    call other%add(full_layer_type(3), input_list=[1, -1], operator="add")
    call other%compile()
    call check(other%get_num_params() == 40 + 148 + 3*145, "a residual block")
  end subroutine branches

  subroutine graphs()
    type(network_type) :: net
    type(graph_type), target :: path
    real(wp), target :: y(1, 3), v(3, 4)
    integer, target :: e(3, 2)

    path = graph_type(reshape([1.0, 2.0, 4.0], [1, 3]), reshape([1, 2, 2, 3], [2, 2]), self_loops=.true.)
    call net%add(kipf_msgpass_layer_type([1], 1))
    call net%compile(precision=wp)
    call net%set_params([1.0_wp])
    call net%predict(path%inputs(), [view(y)])
    call check(near([y], [0.5_wp + 2/sqrt(6.0_wp), 2/3.0_wp + 5/sqrt(6.0_wp), 2 + 2/sqrt(6.0_wp)], &
      1e-14_wp), "Kipf and Welling's layer")

    v = 1
    e = reshape([0, 1, 2, 1, 2, 3], [3, 2])
    call net%build('model.layers = { kind = "kipf", outputs = 2 }', [view(v), view(e)])
    call check(all(net%output_shape(1, [view(v), view(e)]) == [2, 4]), "a graph layer from job text")
    call net%build('model.layers = { kind = "kipf", outputs = 2 }', [3], stat, message)
    call check(index(message, "vertices and edges") > 0, message)
  end subroutine graphs

  !> Rings of 3 to 10 vertices, with a target for each ring or for each vertex.
  subroutine molecules()
    type(network_type) :: net, field
    type(graph_type) :: rings(8)
    type(graph_type), target :: batch
    real(wp), target :: sizes(1, 8), found(1, 8), values(2, 52)
    real(wp) :: first, last
    integer :: n

    do n = 3, 10
      rings(n - 2) = graph_type(reshape([(sin(1.0*i), i=1, 2*n)], [2, n]), &
        reshape([(i, mod(i, n) + 1, i=1, n)], [2, n]), edge_features=spread([1.0/n], 2, n))
      sizes(1, n - 2) = n/10.0_wp
    end do
    batch = graph_type(rings)
    call net%add(duvenaud_msgpass_layer_type([2], [1], 2, max_vertex_degree=3, num_outputs=4))
    call net%add(full_layer_type(1))
    call net%compile(adam_optimiser_type(0.02, keys='schedule = { kind = "cosine", length = 1800 }'))
    call net%train(batch%inputs(), [view(sizes)], num_epochs=600, batch_size=3)
    call net%predict(batch%inputs(), [view(found)])
    call check(near([found], [sizes], 0.05_wp), "a target for each graph")

    values = batch%vertex_features/2
    call field%add(graph_nop_layer_type(8, coord_dim=1, num_inputs=2, activation="relu"))
    call field%add(kipf_msgpass_layer_type([10, 6, 4], 2, "tanh"), input_list=[0, -1])
    call field%add(full_layer_type(2), input_list=[1, 2])
    call field%compile(adam_optimiser_type(0.01))
    call field%train_step(batch%inputs(), [view(values)], first)
    call field%train(batch%inputs(), [view(values)], num_epochs=100, batch_size=4, loss=last)
    call check(last < first/50, "a target for each vertex")
  end subroutine molecules

  subroutine sequences_and_operators()
    type(network_type) :: net
    type(layer_type) :: layers(6)
    real(wp) :: x(1, 4, 1), y(1, 4, 1), h(0:4)
    real :: samples(12, 5), loss(2)

    call net%add(recurrent_layer_type(1, 1, use_bias=.false.))
    call net%add(full_layer_type(1, use_bias=.false.))
    call net%compile(precision=wp)
    call net%set_params([0.5_wp, 0.5_wp, 2.0_wp])
    x(1, :, 1) = [1, 0, -1, 2]
    h(0) = 0
    do i = 1, 4
      h(i) = tanh((x(1, i, 1) + h(i - 1))/2)
    end do
    call net%predict(x, y)
    call check(near([y], 2*h(1:), 1e-14_wp), "a recurrent layer")

    layers(1) = neural_operator_layer_type(12, 12)
    layers(2) = fixed_lno_layer_type(12, 4, 12)
    layers(3) = dynamic_lno_layer_type(12, 4, 12)
    layers(4) = spectral_filter_layer_type(12, 4, 12)
    layers(5) = orthogonal_nop_block_type(12, 4, 12)
    layers(6) = orthogonal_attention_layer_type(12, 4, 12)
    samples = reshape([(sin(0.1*i**2), i=1, 60)], shape(samples))
    do i = 1, size(layers)
      call net%free()
      call net%add(layers(i))
      call net%compile(adam_optimiser_type(0.02))
      call net%train_step(samples, samples/2, loss(1))
      call net%train(samples, samples/2, num_epochs=200, loss=loss(2))
      call check(loss(2) < loss(1)/100, "an operator layer")
    end do
  end subroutine sequences_and_operators

  subroutine jobs()
    character(*), parameter :: growth = &
      'pde = { variables.x = [0, 1], fields.u = "1 + x*N", equation = "u_x = u" }'
    type(network_type) :: net
    real(wp), target :: x(1, 20), y(1, 20)
    real(wp), allocatable :: history(:, :)
    integer, allocatable :: lengths(:)

    x(1, :) = [(i/20.0_wp, i=1, 20)]
    call net%build(growth, [1], stat, message)
    call check(index(message, "run_job") > 0, message)
    call net%run_job(growth)
    call net%predict(x, y)
    call check(near([y], [exp(x)], 1e-4_wp), "a differential equation as a job")

    y = 2*x + 1
    call net%run_job('model.layers = { kind = "linear", outputs = 1 }' // new_line("a") &
      // 'optimiser = { kind = "lbfgs", epochs = 9 }', ["data.inputs ", "data.targets"], [view(x), view(y)], &
      folder="line", overwrite=.true.)
    call check(net%metric("loss") < 1e-10_wp, "a job on arrays")
    allocate (lengths, source=shape_in_file("line/history.csv"))
    allocate (history(lengths(1), lengths(2)))
    call read_array("line/history.csv", history)
    call check(near(history(1, 1:2), [1.0_wp, 2.0_wp], 0.0_wp), "its history, as an array")
    call net%run_job('model.layers = { kind = "linear", outputs = 1 }' // new_line("a") &
      // "train.epochs = 9" &
      // new_line("a") // 'optimiser = { kind = "sgd", learning_rate = 9 }', ["data.inputs ", &
      "data.targets"], [view(x), view(y)], stat=stat, errmsg=message)
    call check(stat == tritonia_failed .and. index(message, "diverged") > 0, message)
  end subroutine jobs

end program test_wiring
