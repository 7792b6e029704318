!> A `real32` on the left of a tensor.
module tritonia_left32
  use, intrinsic :: iso_fortran_env, only: wp => real32
  use tritonia_tensor, only: apply, operand, tensor_type
  implicit none (type, external)
  private

  include "tritonia_left.inc"

end module tritonia_left32
