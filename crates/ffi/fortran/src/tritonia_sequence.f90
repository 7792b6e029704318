!> The layers of a network, as the text of a job, with what each says of its input.
module tritonia_sequence
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64
  use tritonia_arrays, only: array_view, float32, fortran_shape, integer64, shape_only
  use tritonia_c, only: to_c, tritonia_model_build, tritonia_model_free, tritonia_model_output
  use tritonia_text, only: integer_text, lower
  implicit none (type, external)
  private
  public :: layer_type, added_type, append, shape_mismatch, layers_key, examples, any_length

  !> In a declared shape, the steps of a sequence.
  integer, parameter :: any_length = -1
  !> Stands for the name of the first input, which depends on the layers that are still to come.
  character(*), parameter :: first_input = '"<input>"'

  !> A layer that has been added: its positions in the job's list, from 0, and what gives its result.
  type :: added_type
    integer :: first, last
    character(16) :: name
    logical :: gives_vector
  end type added_type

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
    logical :: takes_graph = .false.
    integer :: edge_features = 0
    !> How many items it has, and which of the network's inputs it is.
    integer :: positions = 1, input = 1
    type(declared_type), allocatable :: declared(:)
    type(added_type), allocatable :: added(:)
    !> The shape of each input after the first, in a column that ends in zeros.
    integer, allocatable :: further(:, :)
    !> The first mistake in the wiring.
    character(200) :: fault = ""
  end type layer_type

contains

  !> Adds `next` to a row of layers. As in athena, a grid is flattened for a full layer.
  pure subroutine append(row, next, input_list, operator)
    type(layer_type), intent(inout) :: row
    type(layer_type), intent(in) :: next
    integer, intent(in), optional :: input_list(:)
    character(*), intent(in), optional :: operator
    type(declared_type) :: input
    character(16) :: name
    integer :: first

    if (.not. allocated(row%items)) then
      row%items = ""
      row%positions = 0
      allocate (row%declared(0), row%added(0), row%further(size(input%lengths), 0))
      if (allocated(next%input_shape)) then
        row%input_shape = next%input_shape
        row%gives_vector = size(next%input_shape) == 1
      end if
    end if
    if (next%input /= 1) then
      call append_input(row, next)
      return
    end if
    if (present(input_list)) then
      call append_merge(row, input_list, operator)
    else if (present(operator)) then
      call note_fault(row, "`operator` needs an `input_list`")
    else if (size(row%added) > 0) then
      if (index(row%added(size(row%added))%name, "input_") > 0) call append_merge(row, [-1])
    end if
    if (next%needs_vector .and. .not. row%gives_vector) call append_items(row, '"flatten", ', 1)
    input = declared_type(size(row%added) + 1, len(row%items), next%ranks, allocated(next%input_shape), 0)
    if (input%has_shape) input%lengths = reshape(next%input_shape, [size(input%lengths)], pad=[0])
    if (input%ranks(2) > 0 .or. (input%has_shape .and. input%layer > 1)) row%declared = [row%declared, input]
    first = row%positions
    if (allocated(next%items)) call append_items(row, next%items, next%positions)
    if (.not. next%keeps_shape) row%gives_vector = next%gives_vector
    row%takes_graph = row%takes_graph .or. next%takes_graph
    row%edge_features = max(row%edge_features, next%edge_features)
    name = first_input
    if (row%positions > 0) name = '"' // integer_text(row%positions - 1) // '"'
    row%added = [row%added, added_type(first, row%positions - 1, name, row%gives_vector)]
  end subroutine append

  pure subroutine append_items(row, items, count)
    type(layer_type), intent(inout) :: row
    character(*), intent(in) :: items
    integer, intent(in) :: count

    row%items = row%items // items
    row%positions = row%positions + count
  end subroutine append_items

  pure subroutine note_fault(row, message)
    type(layer_type), intent(inout) :: row
    character(*), intent(in) :: message

    if (row%fault == "") row%fault = "layer " // integer_text(size(row%added) + 1) // ": " // message
  end subroutine note_fault

  pure subroutine append_input(row, next)
    type(layer_type), intent(inout) :: row
    type(layer_type), intent(in) :: next
    character(16) :: name

    if (next%input /= size(row%further, 2) + 2 .or. size(row%added) == 0) then
      call note_fault(row, "add the inputs in the order of their `index`, from 1")
    end if
    row%further = reshape([row%further, next%input_shape], shape(row%further) + [0, 1], pad=[0])
    name = '"input_' // integer_text(next%input - 1) // '"'
    row%added = [row%added, added_type(0, -1, name, size(next%input_shape) == 1)]
  end subroutine append_input

  !> Joins the results of some layers: by their numbers, counted back if negative, or 0 for the input.
  pure subroutine append_merge(row, input_list, operator)
    type(layer_type), intent(inout) :: row
    integer, intent(in) :: input_list(:)
    character(*), intent(in), optional :: operator
    character(:), allocatable :: method, sources
    integer :: i, number

    method = "concat"
    if (present(operator)) method = trim(lower(operator))
    select case (method)
    case ("||", "concat", "concatenate", "append")
      method = "concat"
    case ("+", "add")
      method = "add"
    case ("*", "multiply")
      method = "multiply"
    case default
      call note_fault(row, '`operator` is "concatenate", "add" or "multiply", not "' // method // '"')
    end select
    if (size(input_list) == 1) method = "identity"
    sources = ""
    do i = 1, size(input_list)
      number = merge(size(row%added) + 1 + input_list(i), input_list(i), input_list(i) < 0)
      if (number < 0 .or. number > size(row%added)) then
        call note_fault(row, "`input_list` has " // integer_text(input_list(i)) &
          // ", which is no earlier layer")
      else if (number == 0) then
        sources = sources // first_input // ", "
        if (allocated(row%input_shape)) row%gives_vector = size(row%input_shape) == 1
      else
        sources = sources // trim(row%added(number)%name) // ", "
        row%gives_vector = row%added(number)%gives_vector
      end if
    end do
    call append_items(row, '{ kind = "' // method // '", from = [' // sources // "] }, ", 1)
  end subroutine append_merge

  !> The job's key for these of the row's items.
  pure function layers_key(row, items) result(key)
    type(layer_type), intent(in) :: row
    character(*), intent(in) :: items
    character(:), allocatable :: key, name
    integer :: start

    name = '"input"'
    if (size(row%further, 2) > 0) name = '"input_0"'
    if (row%takes_graph) name = '"vertices"'
    key = "model.layers = [" // items // "]"
    do
      start = index(key, first_input)
      if (start == 0) exit
      key = key(:start - 1) // name // key(start + len(first_input):)
    end do
  end function layers_key

  !> The inputs to build the row for, where a sample of the first has these lengths.
  pure function examples(row, lengths) result(inputs)
    type(layer_type), intent(in) :: row
    integer, intent(in) :: lengths(:)
    type(array_view), allocatable :: inputs(:)
    integer :: i

    allocate (inputs(1 + size(row%further, 2)))
    inputs(1) = batch_of(lengths)
    do i = 2, size(inputs)
      inputs(i) = batch_of(pack(row%further(:, i - 1), row%further(:, i - 1) /= 0))
    end do
    if (.not. row%takes_graph) return
    inputs = [inputs, shape_only(integer64, [2_int64, 2_int64])]
    if (row%edge_features > 0) inputs = [inputs, batch_of([row%edge_features])]
    inputs = [inputs, shape_only(integer64, [2_int64])]
  end function examples

  pure type(array_view) function batch_of(lengths)
    integer, intent(in) :: lengths(:)

    batch_of = shape_only(float32, int([merge(2, lengths, lengths == any_length), 2], int64))
  end function batch_of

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
      if (input%start > done) call advance_shape(row, row%items(done + 1:input%start), found)
      done = input%start
      ! The layers so far have a fault, which the job of the whole row will name.
      if (.not. allocated(found)) return
      if (input%has_shape .and. any(input%lengths /= any_length &
        .and. input%lengths /= reshape(found, [size(input%lengths)], pad=[0]))) then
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
  subroutine advance_shape(row, items, lengths)
    type(layer_type), intent(in) :: row
    character(*), intent(in) :: items
    integer, allocatable, intent(inout) :: lengths(:)
    type(array_view), allocatable, target :: inputs(:)
    type(array_view), target :: form
    type(c_ptr) :: model
    integer(c_int32_t) :: status

    allocate (inputs, source=examples(row, lengths))
    deallocate (lengths)
    status = tritonia_model_build(to_c(layers_key(row, items // '"identity"')), inputs, &
      size(inputs, kind=c_size_t), model)
    if (status == 0) then
      status = tritonia_model_output(model, 0_c_size_t, inputs, size(inputs, kind=c_size_t), form=form)
    end if
    call tritonia_model_free(model)
    if (status /= 0) return
    lengths = fortran_shape(form)
    lengths = lengths(:size(lengths) - 1)
  end subroutine advance_shape

end module tritonia_sequence
