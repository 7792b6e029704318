!> Layers in a row, as the text of a job, with what each says of its input.
module tritonia_sequence
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64
  use tritonia_arrays, only: array_view, float32, fortran_shape, shape_only
  use tritonia_c, only: to_c, tritonia_model_build, tritonia_model_free, tritonia_model_output
  use tritonia_text, only: integer_text
  implicit none (type, external)
  private
  public :: layer_type, append, shape_mismatch

  !> The shape or the rank that a layer declares for one sample of its input.
  type :: declared_type
    !> The layer's number, and the length of the text before it.
    integer :: layer, start
    integer :: ranks(2)
    logical :: has_shape
    integer :: lengths(15)
  end type declared_type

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
    type(declared_type), allocatable :: declared(:)
  end type layer_type

contains

  !> Adds `next` to a row of layers. As in athena, a grid is flattened for a full layer.
  pure subroutine append(row, next)
    type(layer_type), intent(inout) :: row
    type(layer_type), intent(in) :: next
    type(declared_type) :: input

    if (.not. allocated(row%items)) then
      row%items = ""
      allocate (row%declared(0))
      if (allocated(next%input_shape)) then
        row%input_shape = next%input_shape
        row%gives_vector = size(next%input_shape) == 1
      end if
    end if
    if (next%needs_vector .and. .not. row%gives_vector) row%items = row%items // '"flatten", '
    row%count = row%count + 1
    input = declared_type(row%count, len(row%items), next%ranks, allocated(next%input_shape), 0)
    if (input%has_shape) input%lengths = reshape(next%input_shape, [size(input%lengths)], pad=[0])
    if (input%ranks(2) > 0 .or. (input%has_shape .and. row%count > 1)) row%declared = [row%declared, input]
    if (allocated(next%items)) row%items = row%items // next%items
    if (.not. next%keeps_shape) row%gives_vector = next%gives_vector
  end subroutine append

  !> How a layer differs from the input that it would get, or nothing if none does.
  function shape_mismatch(row) result(message)
    type(layer_type), intent(in) :: row
    character(:), allocatable :: message
    integer, allocatable :: found(:)
    type(declared_type) :: input
    integer :: i, done

    message = ""
    found = row%input_shape
    done = 0
    do i = 1, size(row%declared)
      input = row%declared(i)
      ! Only the layers since the last check are built, unless one may read `from` an earlier one.
      if (index(row%items(done + 1:input%start), "from") > 0) then
        found = row%input_shape
        done = 0
      end if
      if (input%start > done) call advance_shape(row%items(done + 1:input%start), found)
      done = input%start
      ! The layers so far have a fault, which the job of the whole row will name.
      if (.not. allocated(found)) return
      if (input%has_shape .and. any(input%lengths /= reshape(found, [size(input%lengths)], pad=[0]))) then
        message = "its `num_inputs` or `input_shape` is " &
          // integer_text(pack(input%lengths, input%lengths /= 0))
      else if (input%ranks(2) > 0 .and. (size(found) < input%ranks(1) &
        .or. size(found) > input%ranks(2))) then
        message = "a " // integer_text(input%ranks(2) - 1) // "d layer takes " &
          // integer_text(input%ranks(2)) // " axes, of which the last is the channels"
      else
        cycle
      end if
      message = "layer " // integer_text(input%layer) // " gets samples of the shape " &
        // integer_text(found) // ", but " // message
      return
    end do
  end function shape_mismatch

  !> Turns the shape of a sample into that after these layers, or deallocates it if they fail.
  subroutine advance_shape(items, lengths)
    character(*), intent(in) :: items
    integer, allocatable, intent(inout) :: lengths(:)
    type(array_view), target :: inputs(1), form
    type(c_ptr) :: model
    integer(c_int32_t) :: status

    inputs(1) = shape_only(float32, int([lengths, 2], int64))
    deallocate (lengths)
    status = tritonia_model_build(to_c("model.layers = [" // items // '"identity"]'), inputs, &
      1_c_size_t, model)
    if (status == 0) status = tritonia_model_output(model, 0_c_size_t, inputs, 1_c_size_t, form=form)
    call tritonia_model_free(model)
    if (status /= 0) return
    lengths = fortran_shape(form)
    lengths = lengths(:size(lengths) - 1)
  end subroutine advance_shape

end module tritonia_sequence
