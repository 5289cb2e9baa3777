"""The part of GitHub's GraphQL schema that the fake answers. A query for anything else is refused as invalid."""

_PAGED = "first: Int, last: Int, after: String, before: String"
_LISTED = (
    "Issue",
    "Label",
    "User",
    "PullRequest",
    "UserContentEdit",
    "IssueComment",
    "IssueTimelineItems",
    "PullRequestTimelineItems",
    "PullRequestCommit",
    "PullRequestChangedFile",
    "PullRequestReview",
    "PullRequestReviewThread",
    "PullRequestReviewComment",
    "CheckSuite",
    "CheckStep",
    "CheckAnnotation",
    "RepositoryRule",
)
_CONCLUSIONS = "ACTION_REQUIRED CANCELLED FAILURE NEUTRAL SKIPPED STALE STARTUP_FAILURE SUCCESS TIMED_OUT"
_EVENT = "id: ID! createdAt: DateTime! actor: Actor"
_WRITTEN = """fullDatabaseId: BigInt body: String! author: Actor editor: Actor viewerDidAuthor: Boolean!
  createdAt: DateTime! lastEditedAt: DateTime isMinimized: Boolean!"""

SDL = f"""
scalar BigInt
scalar DateTime
scalar GitObjectID
scalar URI

enum IssueState {{ OPEN CLOSED }}
enum IssueStateReason {{ COMPLETED DUPLICATE NOT_PLANNED REOPENED }}
enum PullRequestState {{ OPEN CLOSED MERGED }}
enum CommentAuthorAssociation {{
  OWNER MEMBER COLLABORATOR CONTRIBUTOR FIRST_TIME_CONTRIBUTOR FIRST_TIMER MANNEQUIN NONE
}}
enum IssueTimelineItemsItemType {{
  LABELED_EVENT UNLABELED_EVENT RENAMED_TITLE_EVENT CLOSED_EVENT REOPENED_EVENT ASSIGNED_EVENT UNASSIGNED_EVENT
  TRANSFERRED_EVENT SUB_ISSUE_ADDED_EVENT SUB_ISSUE_REMOVED_EVENT PARENT_ISSUE_ADDED_EVENT PARENT_ISSUE_REMOVED_EVENT
  BLOCKED_BY_ADDED_EVENT BLOCKED_BY_REMOVED_EVENT BLOCKING_ADDED_EVENT BLOCKING_REMOVED_EVENT
}}

interface Node {{ id: ID! }}
interface Actor {{ login: String! }}
union IssueOrPullRequest = Issue | PullRequest
union IssueTimelineItems =
  LabeledEvent | UnlabeledEvent | RenamedTitleEvent | ClosedEvent | ReopenedEvent | AssignedEvent | UnassignedEvent
  | TransferredEvent | SubIssueAddedEvent | SubIssueRemovedEvent | ParentIssueAddedEvent | ParentIssueRemovedEvent
  | BlockedByAddedEvent | BlockedByRemovedEvent | BlockingAddedEvent | BlockingRemovedEvent

type Query {{
  viewer: User!
  repository(owner: String!, name: String!, followRenames: Boolean): Repository
  node(id: ID!): Node
  nodes(ids: [ID!]!): [Node]!
  rateLimit: RateLimit
}}
type Mutation {{
  createIssue(input: CreateIssueInput!): CreateIssuePayload
  markPullRequestReadyForReview(input: MarkPullRequestReadyForReviewInput!): MarkPullRequestReadyForReviewPayload
}}
input MarkPullRequestReadyForReviewInput {{ pullRequestId: ID! }}
type MarkPullRequestReadyForReviewPayload {{ clientMutationId: String }}
input CreateIssueInput {{ repositoryId: ID! title: String! body: String parentIssueId: ID }}
type CreateIssuePayload {{ issue: Issue }}
type RateLimit {{ cost: Int! limit: Int! remaining: Int! used: Int! resetAt: DateTime! }}
type PageInfo {{ hasNextPage: Boolean! hasPreviousPage: Boolean! startCursor: String endCursor: String }}
type User implements Actor & Node {{ id: ID! databaseId: Int login: String! }}
type Bot implements Actor & Node {{ id: ID! databaseId: Int login: String! }}
type Label implements Node {{ id: ID! name: String! color: String! description: String }}

type Repository implements Node {{
  id: ID! databaseId: Int name: String! nameWithOwner: String! url: URI! isArchived: Boolean! isPrivate: Boolean!
  defaultBranchRef: Ref object(expression: String, oid: GitObjectID): GitObject
  ref(qualifiedName: String!): Ref
  issue(number: Int!): Issue
  label(name: String!): Label
  pullRequest(number: Int!): PullRequest
  issueOrPullRequest(number: Int!): IssueOrPullRequest
}}
type Issue implements Node {{
  id: ID! databaseId: Int fullDatabaseId: BigInt number: Int! url: URI! repository: Repository!
  title: String! body: String! state: IssueState! stateReason: IssueStateReason
  createdAt: DateTime! updatedAt: DateTime! closedAt: DateTime lastEditedAt: DateTime
  author: Actor authorAssociation: CommentAuthorAssociation! editor: Actor
  viewerDidAuthor: Boolean!
  parent: Issue subIssues({_PAGED}): IssueConnection! subIssuesSummary: SubIssuesSummary!
  blockedBy({_PAGED}): IssueConnection! blocking({_PAGED}): IssueConnection!
  issueDependenciesSummary: IssueDependenciesSummary!
  labels({_PAGED}): LabelConnection
  assignees({_PAGED}): UserConnection!
  comments({_PAGED}): IssueCommentConnection!
  userContentEdits({_PAGED}): UserContentEditConnection
  closedByPullRequestsReferences({_PAGED}, includeClosedPrs: Boolean): PullRequestConnection
  timelineItems({_PAGED}, since: DateTime, itemTypes: [IssueTimelineItemsItemType!]): IssueTimelineItemsConnection!
}}
type PullRequest implements Node {{
  id: ID! fullDatabaseId: BigInt number: Int! url: URI! repository: Repository! author: Actor
  title: String! body: String! state: PullRequestState! merged: Boolean! isDraft: Boolean!
  headRefName: String! baseRefName: String! isCrossRepository: Boolean!
  createdAt: DateTime! updatedAt: DateTime! closedAt: DateTime mergedAt: DateTime
  headRefOid: GitObjectID! baseRef: Ref mergeable: MergeableState! additions: Int! deletions: Int! changedFiles: Int!
  mergeStateStatus: MergeStateStatus!
  reviewDecision: PullRequestReviewDecision isInMergeQueue: Boolean!
  timelineItems({_PAGED}, itemTypes: [PullRequestTimelineItemsItemType!]): PullRequestTimelineItemsConnection!
  files({_PAGED}): PullRequestChangedFileConnection
  commits({_PAGED}): PullRequestCommitConnection!
  comments({_PAGED}): IssueCommentConnection!
  reviews({_PAGED}): PullRequestReviewConnection
  latestOpinionatedReviews({_PAGED}): PullRequestReviewConnection
  reviewThreads({_PAGED}): PullRequestReviewThreadConnection!
}}
type IssueComment implements Node {{
  id: ID! databaseId: Int fullDatabaseId: BigInt url: URI! body: String! viewerDidAuthor: Boolean! isMinimized: Boolean!
  createdAt: DateTime! updatedAt: DateTime! lastEditedAt: DateTime
  author: Actor authorAssociation: CommentAuthorAssociation! editor: Actor
}}
type IssueDependenciesSummary {{ blockedBy: Int! totalBlockedBy: Int! blocking: Int! totalBlocking: Int! }}
type SubIssuesSummary {{ total: Int! completed: Int! percentCompleted: Int! }}
type UserContentEdit {{ editedAt: DateTime! deletedAt: DateTime editor: Actor }}

enum MergeableState {{ MERGEABLE CONFLICTING UNKNOWN }}
enum MergeStateStatus {{ BEHIND CLEAN DIRTY UNKNOWN }}
enum PullRequestReviewDecision {{ APPROVED CHANGES_REQUESTED REVIEW_REQUIRED }}
enum PullRequestTimelineItemsItemType {{ CONVERT_TO_DRAFT_EVENT REMOVED_FROM_MERGE_QUEUE_EVENT }}
union PullRequestTimelineItems = RemovedFromMergeQueueEvent
type RemovedFromMergeQueueEvent {{ createdAt: DateTime! reason: String }}
enum PatchStatus {{ MODIFIED RENAMED }}
enum PullRequestReviewState {{ APPROVED CHANGES_REQUESTED COMMENTED DISMISSED PENDING }}
enum DiffSide {{ LEFT RIGHT }}
type PullRequestChangedFile {{ path: String! changeType: PatchStatus! }}
type PullRequestCommit {{ commit: Commit! }}
type PullRequestReview {{
  {_WRITTEN} state: PullRequestReviewState! authorCanPushToRepository: Boolean! submittedAt: DateTime
}}
type PullRequestReviewThread {{
  path: String! line: Int startLine: Int originalLine: Int originalStartLine: Int diffSide: DiffSide!
  isResolved: Boolean! isOutdated: Boolean! comments({_PAGED}): PullRequestReviewCommentConnection!
}}
type PullRequestReviewComment {{ {_WRITTEN} diffHunk: String! pullRequestReview: PullRequestReview }}

interface GitObject {{ oid: GitObjectID! }}
union RuleParameters = RequiredStatusChecksParameters
type Blob implements GitObject {{ oid: GitObjectID! }}
type Ref {{
  name: String! target: GitObject refUpdateRule: RefUpdateRule branchProtectionRule: BranchProtectionRule
  rules({_PAGED}): RepositoryRuleConnection
}}
type RefUpdateRule {{ requiredStatusCheckContexts: [String] requiresSignatures: Boolean! }}
type BranchProtectionRule {{ requiredStatusCheckContexts: [String] requiresCommitSignatures: Boolean! }}
enum RepositoryRuleType {{ REQUIRED_SIGNATURES REQUIRED_STATUS_CHECKS }}
type RepositoryRule {{ type: RepositoryRuleType! parameters: RuleParameters }}
interface GitSignature {{ isValid: Boolean! }}
type GpgSignature implements GitSignature {{ isValid: Boolean! }}
type RequiredStatusChecksParameters {{ requiredStatusChecks: [StatusCheckConfiguration!]! }}
type StatusCheckConfiguration {{ context: String! }}
type Commit implements GitObject {{
  oid: GitObjectID! committedDate: DateTime! status: Status statusCheckRollup: StatusCheckRollup
  checkSuites({_PAGED}): CheckSuiteConnection
  signature: GitSignature history({_PAGED}): CommitHistoryConnection!
}}

enum StatusState {{ ERROR FAILURE PENDING SUCCESS }}
enum CheckStatusState {{ COMPLETED IN_PROGRESS QUEUED }}
enum CheckConclusionState {{ {_CONCLUSIONS} }}
enum CheckRunState {{ {_CONCLUSIONS} IN_PROGRESS QUEUED }}
enum CheckAnnotationLevel {{ FAILURE }}
union StatusCheckRollupContext = CheckRun | StatusContext
type CommitHistoryConnection {{ totalCount: Int! pageInfo: PageInfo! nodes: [Commit] }}
type StatusCheckRollup {{ state: StatusState! contexts({_PAGED}): StatusCheckRollupContextConnection! }}
type StatusCheckRollupContextConnection {{
  totalCount: Int! pageInfo: PageInfo! nodes: [StatusCheckRollupContext]
  checkRunCountsByState: [CheckRunStateCount!] statusContextCountsByState: [StatusContextStateCount!]
}}
type CheckRunStateCount {{ state: CheckRunState! count: Int! }}
type StatusContextStateCount {{ state: StatusState! count: Int! }}
type Status {{ contexts: [StatusContext!]! }}
type StatusContext {{
  context: String! state: StatusState! description: String targetUrl: URI createdAt: DateTime!
  isRequired(pullRequestNumber: Int, pullRequestId: ID): Boolean!
}}
type CheckRun {{
  databaseId: Int name: String! status: CheckStatusState! conclusion: CheckConclusionState permalink: URI!
  title: String summary: String checkSuite: CheckSuite! detailsUrl: URI startedAt: DateTime completedAt: DateTime
  isRequired(pullRequestNumber: Int, pullRequestId: ID): Boolean!
  steps({_PAGED}): CheckStepConnection
  annotations({_PAGED}): CheckAnnotationConnection
}}
type CheckStep {{ name: String! }}
type CheckAnnotation {{
  path: String! message: String! annotationLevel: CheckAnnotationLevel location: CheckAnnotationSpan!
}}
type CheckAnnotationSpan {{ start: CheckAnnotationPosition! }}
type CheckAnnotationPosition {{ line: Int! }}
type CheckSuite {{ status: CheckStatusState! conclusion: CheckConclusionState app: App workflowRun: WorkflowRun }}
type App {{ slug: String! }}
type WorkflowRun {{ databaseId: Int url: URI! event: String! updatedAt: DateTime! workflow: Workflow! }}
type Workflow {{ name: String! resourcePath: URI! }}

type LabeledEvent implements Node {{ {_EVENT} label: Label! }}
type UnlabeledEvent implements Node {{ {_EVENT} label: Label! }}
type RenamedTitleEvent implements Node {{ {_EVENT} previousTitle: String! currentTitle: String! }}
type TransferredEvent implements Node {{ {_EVENT} fromRepository: Repository }}
type SubIssueAddedEvent implements Node {{ {_EVENT} subIssue: Issue }}
type SubIssueRemovedEvent implements Node {{ {_EVENT} subIssue: Issue }}
type ParentIssueAddedEvent implements Node {{ {_EVENT} parent: Issue }}
type ParentIssueRemovedEvent implements Node {{ {_EVENT} parent: Issue }}
type BlockedByAddedEvent implements Node {{ {_EVENT} blockingIssue: Issue }}
type BlockedByRemovedEvent implements Node {{ {_EVENT} blockingIssue: Issue }}
type BlockingAddedEvent implements Node {{ {_EVENT} blockedIssue: Issue }}
type BlockingRemovedEvent implements Node {{ {_EVENT} blockedIssue: Issue }}
type ClosedEvent implements Node {{ {_EVENT} stateReason: IssueStateReason }}
type ReopenedEvent implements Node {{ {_EVENT} }}
type AssignedEvent implements Node {{ {_EVENT} }}
type UnassignedEvent implements Node {{ {_EVENT} }}
""" + "".join(f"type {name}Connection {{ totalCount: Int! pageInfo: PageInfo! nodes: [{name}] }}\n" for name in _LISTED)
