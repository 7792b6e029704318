!> A graph, or several side by side, as the inputs of a network with graph layers.
module tritonia_graph
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use tritonia_arrays, only: array_view, view
  implicit none (type, external)
  private
  public :: graph_type

  type :: graph_type
    !> `(features, vertices)` and `(features, edges)`
    real(real64), allocatable :: vertex_features(:, :), edge_features(:, :)
    !> The sources beside the targets, counted from 0, and the vertices of each graph.
    integer(int64), allocatable, private :: ends(:, :), sizes(:)
  contains
    procedure :: inputs
  end type graph_type

  !> From `vertex_features(features, vertices)` and `edges(2, edges)`, which count from 1. Unless it is
  !> `directed`, each edge also gets its reverse. Or from an array of graphs, as one batch.
  interface graph_type
    module procedure of_real32, of_real64, joined
  end interface graph_type

contains

  pure function of_real64(vertex_features, edges, edge_features, directed, self_loops) result(new)
    real(real64), intent(in) :: vertex_features(:, :)
    integer, intent(in) :: edges(:, :)
    real(real64), intent(in), optional :: edge_features(:, :)
    logical, intent(in), optional :: directed, self_loops
    type(graph_type) :: new
    integer, allocatable :: reversed(:), loops(:)
    integer :: i, given

    if (size(edges, 1) /= 2) error stop "tritonia: the edges of a graph need the shape (2, edges)"
    if (any(edges < 1 .or. edges > size(vertex_features, 2))) then
      error stop "tritonia: an edge of a graph ends at none of its vertices, which count from 1"
    end if
    given = size(edges, 2)
    allocate (reversed(0), loops(0))
    if (.not. is_set(directed)) reversed = pack([(i, i=1, given)], edges(1, :) /= edges(2, :))
    if (is_set(self_loops)) loops = [(i, i=1, size(vertex_features, 2))]
    allocate (new%vertex_features, source=vertex_features)
    allocate (new%sizes(1), source=size(vertex_features, 2, int64))
    allocate (new%ends(given + size(reversed) + size(loops), 2))
    new%ends(:, 1) = [edges(1, :), edges(2, reversed), loops] - 1
    new%ends(:, 2) = [edges(2, :), edges(1, reversed), loops] - 1
    if (.not. present(edge_features)) return
    if (size(edge_features, 2) /= given) error stop "tritonia: each edge needs a column of `edge_features`"
    allocate (new%edge_features(size(edge_features, 1), size(new%ends, 1)), source=0.0_real64)
    new%edge_features(:, :given) = edge_features
    new%edge_features(:, given + 1:given + size(reversed)) = edge_features(:, reversed)
  end function of_real64

  pure function of_real32(vertex_features, edges, edge_features, directed, self_loops) result(new)
    real(real32), intent(in) :: vertex_features(:, :)
    integer, intent(in) :: edges(:, :)
    real(real32), intent(in), optional :: edge_features(:, :)
    logical, intent(in), optional :: directed, self_loops
    type(graph_type) :: new

    if (present(edge_features)) then
      new = of_real64(real(vertex_features, real64), edges, real(edge_features, real64), directed, self_loops)
    else
      new = of_real64(real(vertex_features, real64), edges, directed=directed, self_loops=self_loops)
    end if
  end function of_real32

  pure logical function is_set(flag)
    logical, intent(in), optional :: flag

    is_set = .false.
    if (present(flag)) is_set = flag
  end function is_set

  pure function joined(graphs) result(new)
    type(graph_type), intent(in) :: graphs(:)
    type(graph_type) :: new
    integer :: i, vertices(0:size(graphs)), edges(0:size(graphs)), widths(2)

    if (size(graphs) == 0) error stop "tritonia: there are no graphs to join"
    widths = widths_of(graphs(1))
    vertices(0) = 0
    edges(0) = 0
    do i = 1, size(graphs)
      if (any(widths_of(graphs(i)) /= widths)) error stop "tritonia: the graphs differ in their features"
      vertices(i) = vertices(i - 1) + size(graphs(i)%vertex_features, 2)
      edges(i) = edges(i - 1) + size(graphs(i)%ends, 1)
    end do
    allocate (new%vertex_features(widths(1), vertices(size(graphs))), new%ends(edges(size(graphs)), 2))
    if (widths(2) > 0) allocate (new%edge_features(widths(2), edges(size(graphs))))
    allocate (new%sizes, source=[(graphs(i)%sizes, i=1, size(graphs))])
    do i = 1, size(graphs)
      ! Here it would silently become an edge to the next graph.
      if (any(graphs(i)%ends < 0 .or. graphs(i)%ends >= vertices(i) - vertices(i - 1))) then
        error stop "tritonia: an edge of a graph ends at none of its vertices, which count from 1"
      end if
      new%vertex_features(:, vertices(i - 1) + 1:vertices(i)) = graphs(i)%vertex_features
      new%ends(edges(i - 1) + 1:edges(i), :) = graphs(i)%ends + vertices(i - 1)
      if (widths(2) > 0) new%edge_features(:, edges(i - 1) + 1:edges(i)) = graphs(i)%edge_features
    end do
  end function joined

  pure function widths_of(graph) result(widths)
    type(graph_type), intent(in) :: graph
    integer :: widths(2)

    if (.not. allocated(graph%ends)) error stop "tritonia: a graph is empty: make it with `graph_type(..)`"
    widths = [size(graph%vertex_features, 1), 0]
    if (allocated(graph%edge_features)) widths(2) = size(graph%edge_features, 1)
  end function widths_of

  !> The list of views for a network's procedures. The graph must have the `target` attribute.
  function inputs(self) result(views)
    class(graph_type), intent(in), target :: self
    type(array_view), allocatable :: views(:)
    integer :: widths(2)

    widths = widths_of(self)
    allocate (views(merge(4, 3, widths(2) > 0)))
    views(1) = view(self%vertex_features)
    views(2) = view(self%ends)
    if (widths(2) > 0) views(3) = view(self%edge_features)
    views(size(views)) = view(self%sizes)
  end function inputs

end module tritonia_graph
