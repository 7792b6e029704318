!> A `real64` on the left of a tensor.
module tritonia_left64
  use, intrinsic :: iso_fortran_env, only: wp => real64
  use tritonia_tensor, only: apply, operand, tensor_type
  implicit none (type, external)
  private

  include "tritonia_left.inc"

end module tritonia_left64
