!> Differentiable arrays: the operators and functions for a procedure that `trace` is given.
!>
!> They are apart from `tritonia`, since names such as `mean` and `solve` may be a program's own.
! allow(use-all)
module tritonia_tensors
  use tritonia_operators
  use tritonia_left32
  use tritonia_left64
  use tritonia_elementary
  use tritonia_reductions
  use tritonia_shapes
  use tritonia_windows
  use tritonia_linalg
  use tritonia_derivatives
  use tritonia_solvers
  use tritonia_tensor, only: tensor_type
  implicit none (type, external)
  public
end module tritonia_tensors
