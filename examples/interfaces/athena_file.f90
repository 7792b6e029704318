!> Runs a network from a file in athena's text format, and differentiates it.
!>
!> The argument is the file. `xor.txt`, beside this one, gives the exclusive or of two bits.
program athena_file
  use, intrinsic :: iso_fortran_env, only: error_unit
  use tritonia, only: network_type
  implicit none (type, external)
  type(network_type) :: net
  character(1024) :: path, message
  real :: bits(2, 4), answers(1, 4), slopes(1, 2)
  integer :: stat, i

  call get_command_argument(1, path)
  call net%load(path, stat, message)
  if (stat /= 0) then
    write (error_unit, "(a)") trim(message)
    error stop "usage: athena_file xor.txt"
  end if
  print "(i0, a, *(1x, i0))", net%get_num_params(), " parameters; input shape", net%input_shape(1)

  ! As in athena, each column is a sample.
  bits = reshape([0, 0, 1, 0, 0, 1, 1, 1], shape(bits))
  call net%predict(bits, answers)
  print "(i1, ' xor ', i1, ' = ', f3.1)", (nint(bits(:, i)), answers(1, i), i = 1, 4)
  if (any(nint(answers(1, :)) /= [0, 1, 1, 0])) error stop "that is not the exclusive or"

  call net%jacobian([0.9, 0.8], slopes)
  print "(a, 2f5.1)", "slopes at (0.9, 0.8):", slopes
end program athena_file
