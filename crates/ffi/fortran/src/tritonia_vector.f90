!> An optimiser for a plain vector, whose gradient the program computes itself.
module tritonia_vector
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use tritonia_arrays, only: float64, shape_only
  use tritonia_optimisers, only: optimiser_type
  use tritonia_real64, only: network_type => typed
  use tritonia_shapes, only: size, trainable
  use tritonia_tensor, only: tensor_type
  implicit none (type, external)
  private
  public :: vector_optimiser_type

  !> A network whose only parameter is the vector, so it has checkpoints and copies as one does.
  type, extends(network_type) :: vector_optimiser_type
  contains
    procedure :: init
    procedure, private :: step32, step64
    generic :: step => step32, step64
  end type vector_optimiser_type

contains

  type(tensor_type) function vector(x)
    type(tensor_type), intent(in) :: x(:)

    vector = trainable(spread(0.0_real64, 1, size(x(1))), "vector")
  end function vector

  subroutine init(self, optimiser, num_params, stat, errmsg)
    class(vector_optimiser_type), intent(inout) :: self
    type(optimiser_type), intent(in) :: optimiser
    integer, intent(in) :: num_params
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call self%trace(vector, [shape_only(float64, [int(num_params, int64)])], stat, errmsg)
    if (has_succeeded(stat)) call self%compile(optimiser, stat=stat, errmsg=errmsg)
  end subroutine init

  !> Moves `params` one step against `gradient`.
  subroutine step64(self, params, gradient, stat, errmsg)
    class(vector_optimiser_type), intent(inout) :: self
    real(real64), intent(inout) :: params(:)
    real(real64), intent(in) :: gradient(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call self%set_params(params, stat, errmsg)
    if (has_succeeded(stat)) call self%update(gradient, stat, errmsg)
    if (has_succeeded(stat)) call self%get_params(params, stat, errmsg)
  end subroutine step64

  subroutine step32(self, params, gradient, stat, errmsg)
    class(vector_optimiser_type), intent(inout) :: self
    real(real32), intent(inout) :: params(:)
    real(real32), intent(in) :: gradient(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64), allocatable :: wide(:)

    allocate (wide, source=real(params, real64))
    call self%step(wide, real(gradient, real64), stat, errmsg)
    params = real(wide, real32)
  end subroutine step32

  pure logical function has_succeeded(stat)
    integer, intent(in), optional :: stat

    has_succeeded = .true.
    if (present(stat)) has_succeeded = stat == 0
  end function has_succeeded

end module tritonia_vector
