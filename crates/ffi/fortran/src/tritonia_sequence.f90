!> Layers in a row, as the text of a job, with what each says of its input.
module tritonia_sequence
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64
  use tritonia_arrays, only: array_view, float32, fortran_shape, shape_only
  use tritonia_c, only: to_c, tritonia_model_build, tritonia_model_free, tritonia_model_output
  use tritonia_text, only: integer_text
  implicit none (type, external)
  private
  public :: layer_type, append, misfit

  !> What a layer says of one sample of its input.
  type :: claim_type
    !> The layer's number, and the length of the text before it.
    integer :: layer, start
    integer :: ranks(2)
    logical :: has_shape
    integer :: lengths(15)
  end type claim_type

  !> One layer, or several in a row.
  type :: layer_type
    !> Items of `model.layers`, each followed by a comma.
    character(:), allocatable :: items
    !> That of one sample, if it has been given.
    integer, allocatable :: input_shape(:)
    !> The least and the greatest rank of such a sample, or 0 for any.
    integer :: ranks(2) = 0
    logical :: needs_vector = .false., gives_vector = .false., keeps_shape = .false.
    integer :: count = 0
    type(claim_type), allocatable :: claims(:)
  end type layer_type

contains

  !> Adds `next` to a row of layers. As in athena, a grid is flattened for a full layer.
  pure subroutine append(row, next)
    type(layer_type), intent(inout) :: row
    type(layer_type), intent(in) :: next
    type(claim_type) :: claim

    if (.not. allocated(row%items)) then
      row%items = ""
      allocate (row%claims(0))
      if (allocated(next%input_shape)) then
        row%input_shape = next%input_shape
        row%gives_vector = size(next%input_shape) == 1
      end if
    end if
    if (next%needs_vector .and. .not. row%gives_vector) row%items = row%items // '"flatten", '
    row%count = row%count + 1
    claim = claim_type(row%count, len(row%items), next%ranks, allocated(next%input_shape), 0)
    if (claim%has_shape) claim%lengths = reshape(next%input_shape, [size(claim%lengths)], pad=[0])
    if (claim%ranks(2) > 0 .or. (claim%has_shape .and. row%count > 1)) row%claims = [row%claims, claim]
    if (allocated(next%items)) row%items = row%items // next%items
    if (.not. next%keeps_shape) row%gives_vector = next%gives_vector
  end subroutine append

  !> How a layer differs from the input that it would get, or nothing if none does.
  function misfit(row) result(message)
    type(layer_type), intent(in) :: row
    character(:), allocatable :: message
    integer, allocatable :: found(:)
    type(claim_type) :: claim
    integer :: i

    message = ""
    do i = 1, size(row%claims)
      claim = row%claims(i)
      call find_shape(row%items(:claim%start), row%input_shape, found)
      ! The layers so far have a fault, which the job of the whole row will name.
      if (.not. allocated(found)) return
      if (claim%has_shape .and. any(claim%lengths /= reshape(found, [size(claim%lengths)], pad=[0]))) then
        message = "its `num_inputs` or `input_shape` is " &
          // integer_text(pack(claim%lengths, claim%lengths /= 0))
      else if (claim%ranks(2) > 0 .and. (size(found) < claim%ranks(1) &
        .or. size(found) > claim%ranks(2))) then
        message = "a " // integer_text(claim%ranks(2) - 1) // "d layer takes " &
          // integer_text(claim%ranks(2)) // " axes, of which the last is the channels"
      else
        cycle
      end if
      message = "layer " // integer_text(claim%layer) // " gets samples of the shape " &
        // integer_text(found) // ", but " // message
      return
    end do
  end function misfit

  !> That of one sample after these layers, if they can be made.
  subroutine find_shape(items, input_shape, lengths)
    character(*), intent(in) :: items
    integer, intent(in) :: input_shape(:)
    integer, allocatable, intent(out) :: lengths(:)
    type(array_view), target :: inputs(1), form
    type(c_ptr) :: model
    integer(c_int32_t) :: status

    inputs(1) = shape_only(float32, int([input_shape, 2], int64))
    status = tritonia_model_build(to_c("model.layers = [" // items // '"identity"]'), inputs, &
      1_c_size_t, model)
    if (status == 0) status = tritonia_model_output(model, 0_c_size_t, inputs, 1_c_size_t, form=form)
    call tritonia_model_free(model)
    if (status /= 0) return
    lengths = fortran_shape(form)
    lengths = lengths(:size(lengths) - 1)
  end subroutine find_shape

end module tritonia_sequence
