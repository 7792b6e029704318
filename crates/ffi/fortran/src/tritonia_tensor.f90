!> The tensor, and the calls by which each operation on it reaches the library.
module tritonia_tensor
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_funloc, c_funptr, c_int32_t, &
    c_int64_t, c_loc, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use tritonia_arrays, only: array_view
  use tritonia_c, only: to_c
  use tritonia_text, only: integer_text
  implicit none (type, external)
  private
  public :: tensor_type, one_result, several_results, callback_type, traced, called, procedure_of
  public :: apply, operand, numbers, word, list, items, flag, axis, refused
  public :: constant, parameter_of, rank_of, length_of

  !> An array inside a procedure that is being traced. It holds no memory, and has no values to read.
  type :: tensor_type
    private
    integer(c_int64_t) :: handle = 0
  end type tensor_type

  abstract interface
    function one_result(x) result(y)
      import :: tensor_type
      implicit none (type, external)
      type(tensor_type), intent(in) :: x(:)
      type(tensor_type) :: y
    end function one_result

    function several_results(x) result(y)
      import :: tensor_type
      implicit none (type, external)
      type(tensor_type), intent(in) :: x(:)
      type(tensor_type), allocatable :: y(:)
    end function several_results
  end interface

  !> A procedure of either form.
  type :: callback_type
    procedure(one_result), pointer, nopass :: one => null()
    procedure(several_results), pointer, nopass :: several => null()
  end type callback_type

  interface
    integer(c_int32_t) function tritonia_trace(procedure, data, x, n, model) bind(c)
      import :: array_view, c_funptr, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_funptr), value :: procedure
      type(c_ptr), value :: data
      type(array_view), intent(in), target :: x(*)
      integer(c_size_t), value :: n
      type(c_ptr), intent(out) :: model
    end function tritonia_trace

    integer(c_int64_t) function tritonia_apply(name, operands, n) bind(c)
      import :: c_char, c_int64_t, c_size_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(in) :: operands(*)
      integer(c_size_t), value :: n
    end function tritonia_apply

    integer(c_int64_t) function tritonia_call(model, x, n) bind(c)
      import :: c_int64_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      integer(c_int64_t), intent(in) :: x(*)
      integer(c_size_t), value :: n
    end function tritonia_call

    integer(c_int64_t) function tritonia_constant(array) bind(c)
      import :: array_view, c_int64_t
      implicit none (type, external)
      type(array_view), intent(in), target :: array
    end function tritonia_constant

    integer(c_int64_t) function tritonia_trainable(array, name) bind(c)
      import :: array_view, c_char, c_int64_t
      implicit none (type, external)
      type(array_view), intent(in), target :: array
      character(kind=c_char), intent(in) :: name(*)
    end function tritonia_trainable

    integer(c_int64_t) function tritonia_real(number) bind(c)
      import :: c_double, c_int64_t
      implicit none (type, external)
      real(c_double), value :: number
    end function tritonia_real

    integer(c_int64_t) function tritonia_integer(number) bind(c)
      import :: c_int64_t
      implicit none (type, external)
      integer(c_int64_t), value :: number
    end function tritonia_integer

    integer(c_int64_t) function tritonia_word(text) bind(c)
      import :: c_char, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in), optional :: text(*)
    end function tritonia_word

    integer(c_int64_t) function tritonia_list(items, n) bind(c)
      import :: c_int64_t, c_size_t
      implicit none (type, external)
      integer(c_int64_t), intent(in) :: items(*)
      integer(c_size_t), value :: n
    end function tritonia_list

    integer(c_int64_t) function tritonia_item(list, index) bind(c)
      import :: c_int64_t, c_size_t
      implicit none (type, external)
      integer(c_int64_t), value :: list
      integer(c_size_t), value :: index
    end function tritonia_item

    integer(c_int64_t) function tritonia_procedure_of(procedure, data) bind(c)
      import :: c_funptr, c_int64_t, c_ptr
      implicit none (type, external)
      type(c_funptr), value :: procedure
      type(c_ptr), value :: data
    end function tritonia_procedure_of

    integer(c_int64_t) function tritonia_rank(tensor) bind(c)
      import :: c_int64_t
      implicit none (type, external)
      integer(c_int64_t), value :: tensor
    end function tritonia_rank

    integer(c_int64_t) function tritonia_length(tensor, axis) bind(c)
      import :: c_int64_t
      implicit none (type, external)
      integer(c_int64_t), value :: tensor, axis
    end function tritonia_length

    integer(c_int64_t) function tritonia_refuse(message) bind(c)
      import :: c_char, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: message(*)
    end function tritonia_refuse

    integer(c_int32_t) function tritonia_is_tracing() bind(c)
      import :: c_int32_t
      implicit none (type, external)
    end function tritonia_is_tracing
  end interface

contains

  !> What the library calls for a procedure.
  recursive integer(c_int64_t) function dispatch(handles, count, data) bind(c, name="")
    integer(c_size_t), value :: count
    integer(c_int64_t), intent(in) :: handles(count)
    type(c_ptr), value :: data
    type(callback_type), pointer :: callback
    type(tensor_type) :: x(count), y

    call c_f_pointer(data, callback)
    x%handle = handles
    if (associated(callback%one)) then
      y = callback%one(x)
    else
      y = list(callback%several(x))
    end if
    dispatch = y%handle
  end function dispatch

  !> Makes a model of the procedure, and gives the status.
  recursive integer(c_int32_t) function traced(callback, inputs, model)
    type(callback_type), intent(in), target :: callback
    type(array_view), intent(in), target, contiguous :: inputs(:)
    type(c_ptr), intent(out) :: model

    traced = tritonia_trace(c_funloc(dispatch), c_loc(callback), inputs, size(inputs, kind=c_size_t), model)
  end function traced

  !> An operator has no `stat`. Inside a procedure, its error waits for the end of the trace.
  subroutine ensure_tracing()
    if (tritonia_is_tracing() /= 0) return
    error stop "tritonia: a tensor is used outside the procedure that `trace` has been given"
  end subroutine ensure_tracing

  type(tensor_type) function made(handle)
    integer(c_int64_t), intent(in) :: handle

    call ensure_tracing()
    made%handle = handle
  end function made

  !> The library's operation of this name, with its axes in C's order.
  recursive type(tensor_type) function apply(name, operands)
    character(*), intent(in) :: name
    type(tensor_type), intent(in) :: operands(:)
    integer(c_int64_t) :: handles(size(operands))

    handles = operands%handle
    apply = made(tritonia_apply(to_c(name), handles, size(handles, kind=c_size_t)))
  end function apply

  type(tensor_type) function called(model, x)
    type(c_ptr), intent(in) :: model
    type(tensor_type), intent(in) :: x(:)
    integer(c_int64_t) :: handles(size(x))

    handles = x%handle
    called = made(tritonia_call(model, handles, size(handles, kind=c_size_t)))
  end function called

  type(tensor_type) function procedure_of(callback)
    type(callback_type), intent(in), target :: callback

    procedure_of = made(tritonia_procedure_of(c_funloc(dispatch), c_loc(callback)))
  end function procedure_of

  type(tensor_type) function constant(array)
    type(array_view), intent(in) :: array

    constant = made(tritonia_constant(array))
  end function constant

  type(tensor_type) function parameter_of(array, name)
    type(array_view), intent(in) :: array
    character(*), intent(in) :: name

    parameter_of = made(tritonia_trainable(array, to_c(name)))
  end function parameter_of

  type(tensor_type) function refused(message)
    character(*), intent(in) :: message

    refused = made(tritonia_refuse(to_c(message)))
  end function refused

  !> A tensor, a number of any usual kind, or an option that is left out.
  type(tensor_type) function operand(x)
    class(*), intent(in), optional :: x

    if (.not. present(x)) then
      operand = made(tritonia_word())
      return
    end if
    select type (x)
    type is (tensor_type)
      operand = x
    type is (real(real32))
      operand = made(tritonia_real(real(x, c_double)))
    type is (real(real64))
      operand = made(tritonia_real(x))
    type is (integer(int32))
      operand = made(tritonia_integer(int(x, c_int64_t)))
    type is (integer(int64))
      operand = made(tritonia_integer(x))
    class default
      operand = refused("an operand must be a tensor, a real or an integer")
    end select
  end function operand

  !> A number, or a list of one for each axis, which the library has in reverse.
  type(tensor_type) function numbers(given, default)
    integer, intent(in), optional :: given(..), default
    type(tensor_type), allocatable :: each(:)
    integer :: i

    if (.not. present(given)) then
      numbers = operand()
      if (present(default)) numbers = operand(default)
      return
    end if
    select rank (given)
    rank (0)
      numbers = made(tritonia_integer(int(given, c_int64_t)))
    rank (1)
      allocate(each(size(given)))
      do i = 1, size(given)
        each(i) = made(tritonia_integer(int(given(ubound(given, 1) + 1 - i), c_int64_t)))
      end do
      numbers = list(each)
    rank default
      numbers = refused("expected a number, or one for each axis")
    end select
  end function numbers

  type(tensor_type) function word(text, default)
    character(*), intent(in), optional :: text
    character(*), intent(in) :: default

    if (present(text)) then
      word = made(tritonia_word(to_c(text)))
    else
      word = made(tritonia_word(to_c(default)))
    end if
  end function word

  !> False unless it is given.
  type(tensor_type) function flag(given)
    logical, intent(in), optional :: given

    flag = operand(0)
    if (present(given)) flag = operand(merge(1, 0, given))
  end function flag

  type(tensor_type) function list(tensors)
    type(tensor_type), intent(in), optional :: tensors(:)
    integer(c_int64_t), allocatable :: handles(:)

    allocate (handles(0))
    if (present(tensors)) handles = tensors%handle
    list = made(tritonia_list(handles, size(handles, kind=c_size_t)))
  end function list

  !> The first `count` items of a list.
  function items(whole, count)
    type(tensor_type), intent(in) :: whole
    integer, intent(in) :: count
    type(tensor_type) :: items(count)
    integer :: i

    do i = 1, count
      items(i) = made(tritonia_item(whole%handle, i - 1_c_size_t))
    end do
  end function items

  !> The library's axis for the dimension `dim` of `x`, or of a result with so many more. Without
  !> `dim`, all of them.
  type(tensor_type) function axis(x, dim, added)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim, added
    integer :: last

    axis = operand()
    if (.not. present(dim)) return
    last = rank_of(x)
    if (present(added)) last = last + added
    axis = operand(-dim)
    if (dim < 1 .or. dim > last) then
      axis = refused("`dim` is " // integer_text(dim) // ", but there are " // integer_text(last) &
        // " dimensions")
    end if
  end function axis

  !> After an error it is 0, so that the procedure can run to its end.
  integer function rank_of(x)
    type(tensor_type), intent(in) :: x

    call ensure_tracing()
    rank_of = max(0, int(tritonia_rank(x%handle)))
  end function rank_of

  !> After an error it is 1.
  integer function length_of(x, dim)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim
    type(tensor_type) :: checked

    checked = axis(x, dim)
    length_of = abs(int(tritonia_length(x%handle, -int(dim, c_int64_t))))
  end function length_of

end module tritonia_tensor
