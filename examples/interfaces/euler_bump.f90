!> Learns the steady flow over a bump at two inflow Mach numbers, with a message of its own, and
!> predicts it at a third: `euler_bump DIR`.
!>
!> DIR holds the `bump_*.txt` files by Artan Qerushi: see `example/msgpass_euler/data` at
!> https://github.com/nedtaylor/athena. Errors are in standard deviations of each field.
module bump_model
  use tritonia, only: network_type
  use tritonia_tensors, only: concat, extent, gather, mean, operator(**), operator(+), operator(-), &
    operator(/), pick, scatter_add, tensor_type
  implicit none (type, external)
  private
  public :: lift, message, readout, flow, squared_error

  type(network_type) :: lift, message, readout

contains

  !> From `vertices(3, n)` and `edges(2, m)` to five fields at each vertex.
  type(tensor_type) function flow(graph) result(fields)
    type(tensor_type), intent(in) :: graph(:)
    type(tensor_type) :: h, from, to, sent

    from = pick(graph(2), 1, 1)
    to = pick(graph(2), 1, 2)
    h = lift%forward(graph(1))
    ! Each vertex hears how a neighbour differs from it, and tells that neighbour the opposite.
    sent = message%forward(gather(h, 2, from) - gather(h, 2, to))
    sent = scatter_add(sent, 2, to, extent(h, 2)) - scatter_add(sent, 2, from, extent(h, 2))
    fields = readout%forward(concat([h, sent/6], 1))
  end function flow

  type(tensor_type) function squared_error(x) result(loss)
    type(tensor_type), intent(in) :: x(:)

    loss = mean((flow(x(1:2)) - x(3))**2)
  end function squared_error

end module bump_model

program euler_bump
  use, intrinsic :: iso_fortran_env, only: real64
  use bump_model, only: lift, message, readout, squared_error
  use tritonia, only: adam_optimiser_type, full_layer_type, network_type, view
  use tritonia_files, only: read_array
  implicit none (type, external)
  integer, parameter :: n = 12800, m = 37681, steps = 1500
  character(8), parameter :: cases(3) = [character(8) :: "1", "2", "expected"]
  real, allocatable, target :: vertices(:, :, :), columns(:, :, :), errors(:)
  integer, allocatable, target :: edges(:, :)
  type(network_type) :: fit
  character(1000) :: folder
  real(real64) :: loss
  integer :: i, step

  allocate (vertices(3, n, 3), columns(7, n, 3), edges(2, m), errors(3))
  call get_command_argument(1, folder)
  call read_array(trim(folder) // "/bump_edgeData_1.txt", edges)
  do i = 1, 3
    call read_array(trim(folder) // "/bump_nodeData_in_" // trim(cases(i)) // ".txt", vertices(:, :, i))
    call read_array(trim(folder) // "/bump_nodeData_out_" // trim(cases(i)) // ".txt", columns(:, :, i))
  end do
  call standardise(vertices)
  call standardise(columns)

  call lift%add(full_layer_type(num_inputs=3, num_outputs=16, activation="tanh"))
  call message%add(full_layer_type(num_inputs=16, num_outputs=8, activation="tanh"))
  call readout%add(full_layer_type(num_inputs=24, num_outputs=32, activation="swish"))
  call readout%add(full_layer_type(num_outputs=5))
  call lift%compile(seed=1)
  call message%compile(seed=2)
  call readout%compile(seed=3)

  call fit%trace(squared_error, [view(vertices(:, :, 1)), view(edges), view(columns(3:, :, 1))])
  call fit%compile(adam_optimiser_type(0.02, keys='schedule = { kind = "cosine", length = 1500 }'))
  do step = 1, steps
    i = mod(step, 2) + 1
    call fit%minimise([view(vertices(:, :, i)), view(edges), view(columns(3:, :, i))], loss)
  end do
  do i = 1, 3
    call fit%predict([view(vertices(:, :, i)), view(edges), view(columns(3:, :, i))], [view(errors(i))])
  end do
  print "(a, 2f7.3, a, f7.3)", "error in training", sqrt(errors(1:2)), ", held out", sqrt(errors(3))
  if (.not. errors(3) < 0.1*sum(columns(3:, :, 3)**2)/(5*n)) error stop "it is little better than the mean"

contains

  !> By the two cases that are trained on.
  subroutine standardise(table)
    real, intent(inout) :: table(:, :, :)
    integer :: row

    do row = 1, size(table, 1)
      table(row, :, :) = table(row, :, :) - real(sum(real(table(row, :, 1:2), real64))/(2*n))
      table(row, :, :) = table(row, :, :)/(norm2(table(row, :, 1:2))/sqrt(2.0*n))
    end do
  end subroutine standardise

end program euler_bump
